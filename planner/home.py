"""The folder that holds an installation's own state."""

import secrets
import tempfile
from contextlib import suppress
from pathlib import Path


def open_home(path: str) -> Path:
    home = Path(path).expanduser().resolve()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    return home


def stored_secret_key(home: Path) -> str:
    """Made on first use. Linking a finished file means that processes starting together agree on one key."""
    path = home / "secret_key"
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=home) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            path.hardlink_to(draft.name)
    return path.read_text().strip()
