"""Typed access to a Hugging Face config, in which an absent key and a null one mean different things."""

from collections.abc import Mapping
from typing import Any

from costmodel.errors import SpecError, quoted

MAX_LAYERS = 1024
MAX_DIMENSION = 10**8


class ConfigReader:
    """An absent key takes the family's default. Keys go by their Llama names, and `names` gives other spellings."""

    def __init__(self, config: Mapping[str, Any], defaults: Mapping[str, Any], names: Mapping[str, tuple[str, ...]]):
        self._config, self._defaults, self._names = config, defaults, names
        self.defaulted: dict[str, int] = {}

    def spelling(self, key: str) -> str:
        spellings = self._names.get(key, (key,))
        return next((name for name in spellings if name in self._config), spellings[0])

    def raw(self, key: str) -> Any:
        return self._config.get(self.spelling(key), self._defaults.get(key))

    def optional(self, key: str, *, least: int = 1, most: int = MAX_DIMENSION) -> int | None:
        value, name = self.raw(key), self.spelling(key)
        if value is None:
            return None
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        if type(value) is not int or not least <= value <= most:
            raise SpecError.at(name, f"Give a whole number from {least} to {most:,}, not {quoted(value)}.")
        if name not in self._config:
            self.defaulted[name] = value
        return value

    def number(self, key: str, *, least: int = 1, most: int = MAX_DIMENSION) -> int:
        value = self.optional(key, least=least, most=most)
        if value is None:
            raise SpecError.at(self.spelling(key), "This model needs a whole number here.")
        return value

    def flag(self, key: str | bool) -> bool:
        """A family states a trait as true or false, or names the key that decides it."""
        value = key if isinstance(key, bool) else self.raw(key)
        if value not in (True, False, None):
            raise SpecError.at(str(key), f"Give true or false, not {quoted(value)}.")
        return bool(value)

    def items(self, key: str) -> list[Any]:
        value = self.raw(key)
        if not isinstance(value, list | None):
            raise SpecError.at(key, f"Give a list, not {quoted(value)}.")
        return value or []
