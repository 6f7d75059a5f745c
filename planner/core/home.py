"""The folder that holds an installation's own state, and its secret key."""

import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from django.core.checks.security.base import SECRET_KEY_MIN_LENGTH, SECRET_KEY_MIN_UNIQUE_CHARACTERS
from django.core.exceptions import ImproperlyConfigured


def open_home(path: str) -> Path:
    home = Path(path).expanduser().resolve()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    return home


def stored_secret_key(home: Path) -> str:
    """The secret key in the home folder, generated on first use.

    It is hard-linked from a finished file, so that processes starting together agree on one key.
    """
    path = home / "secret_key"
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=home) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            path.hardlink_to(draft.name)
    return path.read_text().strip()


def production_secret_key(given: str) -> str:
    """Checks the secret key given for production.

    A key generated in the home folder would differ between hosts, and be lost with a container.
    """
    if len(given) < SECRET_KEY_MIN_LENGTH or len(set(given)) < SECRET_KEY_MIN_UNIQUE_CHARACTERS:
        raise ImproperlyConfigured(
            f"RIDGELINE_SECRET_KEY: With an https RIDGELINE_URL, give {SECRET_KEY_MIN_LENGTH} or more random "
            "characters, such as the output of: openssl rand -hex 32"
        )
    return given
