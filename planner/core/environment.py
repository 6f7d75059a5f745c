"""Reading settings from the environment. A blank variable is an unset one, and a bad one is named."""

import os
from collections.abc import Collection

from django.core.exceptions import ImproperlyConfigured

YES, NO = ("1", "true", "yes", "on"), ("0", "false", "no", "off")


def text(variable: str, default: str = "") -> str:
    return os.environ.get(variable, "").strip() or default


def whole(variable: str, default: int, *, least: int = 1) -> int:
    given = text(variable, str(default))
    if not given.isdecimal() or int(given) < least:
        raise ImproperlyConfigured(f"{variable}: Give a whole number of at least {least}, like {default}.")
    return int(given)


def choice(variable: str, default: str, choices: Collection[str]) -> str:
    given = text(variable, default).lower()
    if given not in choices:
        raise ImproperlyConfigured(f"{variable}: Choose from {', '.join(choices)}.")
    return given


def switch(variable: str, default: bool) -> bool:
    return choice(variable, str(default), YES + NO) in YES
