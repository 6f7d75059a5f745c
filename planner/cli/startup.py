"""Starts Django for the commands that need it. The others never import it."""

import atexit
import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import typer

from costmodel.core.errors import SpecError
from planner.core.disk import disk_full
from planner.core.errors import Refusal
from planner.files.paths import cause_in_words

DEFAULT_PORT = 8000
GC_THRESHOLD = 50_000
"""With Python's default of 700, garbage collection takes a quarter of the start-up time."""


@contextmanager
def django_started(*, migrate: bool = False, check: bool = False) -> Iterator[None]:
    """Sets Django up for a command. `migrate` brings the database up to date, and `check` refuses one that is not.

    Whatever the user can fix ends the command with one line and a non-zero status.
    """
    gc.set_threshold(GC_THRESHOLD)
    atexit.register(gc.freeze)  # Or Python spends up to a second collecting what is about to go anyway.
    import django
    from django.core.exceptions import ImproperlyConfigured
    from django.db import OperationalError

    os.environ["DJANGO_SETTINGS_MODULE"] = "planner.settings"
    try:
        try:
            django.setup()
        except OSError as error:
            cause = disk_full(error) or (
                f"Cannot use {error.filename}: {cause_in_words(error)}. Give a folder that can be written to."
            )
            raise SpecError.at("RIDGELINE_HOME", str(cause)) from None
        from planner.ops.database import migrate_and_seed, require_migrated

        if migrate:
            migrate_and_seed()
        if check:
            require_migrated()
        yield
    except (SpecError, Refusal, ImproperlyConfigured) as error:
        _fail(str(error))
    except Exception as error:
        if full := disk_full(error):
            _fail(str(full))
        if isinstance(error, OperationalError):
            _fail(f"Cannot use the database. Check DATABASE_URL. {error}")
        raise


def _fail(message: str) -> NoReturn:
    typer.echo(f"Error: {' '.join(message.split())}", err=True)
    raise typer.Exit(1) from None


def site_url(port: int) -> str:
    from django.conf import settings

    return settings.PUBLIC_URL or f"http://127.0.0.1:{port}"
