"""Reading settings from the environment. A blank variable is an unset one, and a bad one is named."""

import os
from collections.abc import Collection

from django.core.exceptions import ImproperlyConfigured
from environ import Env

YES, NO = ("1", "true", "yes", "on"), ("0", "false", "no", "off")


def _env() -> Env:
    """A django-environ reader of the variables that are not blank.

    `$` is escaped, or a secret that starts with it would be taken for the name of another variable.
    """
    env = Env()
    env.escape_proxy = True
    env.ENVIRON = {name: value.strip().replace("$", r"\$") for name, value in os.environ.items() if value.strip()}
    return env


def text(variable: str, default: str = "") -> str:
    return str(_env().str(variable, default))


def whole(variable: str, default: int, *, least: int = 1) -> int:
    number: int | None = _env().int(variable, default) if text(variable, str(default)).isdecimal() else None
    if number is None or number < least:
        raise ImproperlyConfigured(f"{variable}: Give a whole number of at least {least}, like {default}.")
    return number


def choice(variable: str, default: str, choices: Collection[str]) -> str:
    given = text(variable, default).lower()
    if given not in choices:
        raise ImproperlyConfigured(f"{variable}: Choose from {', '.join(choices)}.")
    return given


def switch(variable: str, default: bool) -> bool:
    choice(variable, str(default), YES + NO)  # The library reads any other word, even a mistyped "true", as off.
    return bool(_env().bool(variable, default))
