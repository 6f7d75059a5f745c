"""Typed access to a Hugging Face config, in which an absent key and a null one mean different things."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, TypeVar

from costmodel.core.errors import SpecError, quoted

MAX_LAYERS = 1024
MAX_DIMENSION = 10**8

Meaning = TypeVar("Meaning")


class ConfigReader:
    """An absent key takes the family's default. Keys go by their Llama names, and `names` gives their spellings.

    The first spelling is the family's own. As in transformers, a later one overrides it.
    """

    def __init__(self, config: Mapping[str, Any], defaults: Mapping[str, Any], names: Mapping[str, tuple[str, ...]]):
        self._config, self._defaults, self._names = config, defaults, names
        self.defaulted: dict[str, int] = {}

    def spelling(self, key: str) -> str:
        spellings = self._names.get(key, (key,))
        return next((name for name in reversed(spellings) if self._config.get(name) is not None), spellings[0])

    def has(self, key: str) -> bool:
        return self.spelling(key) in self._config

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
        if name and name not in self._config:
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
            raise SpecError.at(self.spelling(str(key)), f"Give true or false, not {quoted(value)}.")
        return bool(value)

    def items(self, key: str) -> list[Any]:
        value = self.raw(key)
        if not isinstance(value, list | None):
            raise SpecError.at(self.spelling(key), f"Give a list, not {quoted(value)}.")
        return value or []

    @cached_property
    def layers(self) -> int:
        return self.number("num_hidden_layers", most=MAX_LAYERS)

    def kinds(self, key: str, meanings: Mapping[Any, Meaning]) -> list[Meaning]:
        """What each entry of a list means, or each letter of a pattern. Empty where the key is absent."""
        value, name = self.raw(key), self.spelling(key)
        entries = list(value) if isinstance(value, str) else self.items(key)
        if len(entries) > MAX_LAYERS:
            raise SpecError.at(name, f"Give at most {MAX_LAYERS:,} layers.")
        for entry in entries:
            if isinstance(entry, list | dict) or entry not in meanings:
                known = ", ".join(map(repr, meanings))
                raise SpecError.at(name, f"Cannot count a layer of kind {quoted(entry)}. This family has {known}.")
        return [meanings[entry] for entry in entries]

    def for_each_layer(self, key: str, meanings: Mapping[Any, Meaning]) -> list[Meaning]:
        """`kinds`, where the list must agree with the number of layers."""
        kinds = self.kinds(key, meanings)
        if kinds and len(kinds) != self.layers:
            message = f"Give one entry for each of the {self.layers} layers, not {len(kinds)}."
            raise SpecError.at(self.spelling(key), message)
        return kinds
