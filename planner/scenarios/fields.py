"""A spec's fields by dotted path, read off its own classes. Sweeps set them, and comparisons tell them apart."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cache, cached_property
from typing import Any, Literal, get_args, get_origin

from pydantic import BeforeValidator, create_model
from pydantic.fields import FieldInfo

from costmodel.core import quantities
from costmodel.core.documents import CaseFolded, Document
from costmodel.core.errors import SpecError
from costmodel.kinds import KINDS

SWITCHES = ("prefill", "speculative")
"""The parts of a spec that turn something on by being there, so that `prefill: {}` differs from no `prefill`."""


@dataclass(frozen=True)
class SpecField:
    info: FieldInfo

    @cached_property
    def parts(self) -> list[Any]:
        """The types and validators of every form that the field takes."""
        return [*_parts(self.info.annotation), *self.info.metadata]

    @cached_property
    def document(self) -> type[Document] | None:
        """The class of the keys under this one, if it has any."""
        return next((part for part in self.parts if isinstance(part, type) and issubclass(part, Document)), None)

    @cached_property
    def suffixes(self) -> Mapping[str, int | Fraction] | None:
        """The unit suffixes that the field accepts, or None if it is not a quantity."""
        usual = quantities.DECIMAL if self.is_whole else None
        return next(filter(None, map(quantities.suffixes_of, self.parts)), usual)

    @property
    def is_whole(self) -> bool:
        return int in self.parts

    @property
    def is_list(self) -> bool:
        return any(get_origin(part) in (list, tuple) for part in self.parts)

    @property
    def accepts_string(self) -> bool:
        """Whether the field accepts a string, such as a catalog key or a shorthand."""
        return str in self.parts or any(isinstance(part, BeforeValidator) for part in self.info.metadata)

    @property
    def choices(self) -> list[object]:
        literals = [choice for part in self.parts if get_origin(part) is Literal for choice in get_args(part)]
        return literals or ([True, False] if bool in self.parts else [])

    @property
    def default(self) -> object:
        default = self.info.get_default(call_default_factory=True)
        if isinstance(default, Document):
            return default.model_dump(exclude_unset=True)
        return default if isinstance(default, str | int | float | list) else None

    def check(self, value: object) -> None:
        """Raises `SpecError` for a value that this field never takes, whatever the rest of the spec."""
        try:
            if value is not None:
                self._alone.parse({"value": value})
        except SpecError as error:
            raise SpecError([{**each, "field": each["field"].partition(".")[2]} for each in error.errors]) from None

    @cached_property
    def _alone(self) -> type[Document]:
        annotation: Any = self.info.annotation
        return create_model("Alone", __base__=Document, value=(annotation, copy(self.info)))

    def plain(self, value: Any) -> Any:
        """A value normalized: `15T` to a number, `H100` to a key. One that cannot be parsed is left alone."""
        if self.suffixes is not None:
            with suppress(ValueError):
                return plain_number(quantities.parse_quantity(value, self.suffixes))
        is_key = CaseFolded in self.parts or self.document is not None
        return value.strip().lower() if is_key and isinstance(value, str) else value

    def written_out(self, value: Any) -> Any:
        """Expands a shorthand, such as `stack: vllm`, to the keys that it stands for."""
        if not (isinstance(value, str) and self.document):
            return value
        if "accelerator" in self.document.model_fields:
            return {"accelerator": value}
        for shorthand in self.info.metadata:
            if isinstance(shorthand, BeforeValidator):
                with suppress(ValueError):
                    return shorthand.func(value)  # type: ignore[call-arg]
        return value


def fields_of(kind: str) -> dict[str, SpecField]:
    return fields_in(KINDS[kind].spec)


@cache
def fields_in(document: type[Document]) -> dict[str, SpecField]:
    return {path: field for path, field in _walk(document, "") if path != "kind"}


def plain_number(number: Decimal) -> int | float:
    return int(number) if number == number.to_integral_value() else float(number)


def given_keys(keys: Mapping[str, Any]) -> dict[str, Any]:
    """A mapping as a `Document` reads it: with lower-case keys, and without nulls."""
    return {key.strip().lower(): value for key, value in keys.items() if value is not None}


def values_of(names: Collection[str], document: object) -> Iterator[object]:
    """The values that these keys have at any depth of a stored document. A list stands for its items."""
    if isinstance(document, list):
        for item in document:
            yield from values_of(names, item)
    elif isinstance(document, Mapping):
        for key, value in given_keys(document).items():
            if key in names:
                yield from value if isinstance(value, list) else [value]
            elif key != "hf_config":
                yield from values_of(names, value)


def _walk(document: type[Document], prefix: str) -> Iterator[tuple[str, SpecField]]:
    for name, info in document.model_fields.items():
        field = SpecField(info)
        yield prefix + name, field
        if field.document:
            yield from _walk(field.document, f"{prefix}{name}.")


def _parts(annotation: Any) -> Iterator[Any]:
    yield annotation
    if get_origin(annotation) not in (list, dict, Literal):
        for argument in get_args(annotation):
            yield from _parts(argument)
