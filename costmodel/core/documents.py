"""The base of everything users write: frozen, strict about unknown keys, and with errors that name the fix."""

import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails

from costmodel.core.errors import FieldError, SpecError, quoted, suggestion
from costmodel.core.wording import exact


def storable_text(text: str) -> str:
    if re.search("[\0\ud800-\udfff]", text):
        raise ValueError("Remove the NUL or broken Unicode character from this text.")
    return text


def _folded(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def one_or_more(value: object) -> object:
    """Lets a list of one be written as its only item."""
    return [value] if isinstance(value, str | int) else value


def folded_keys(data: Mapping[Any, Any]) -> dict[str, Any]:
    folded = {str(key).strip().lower(): value for key, value in data.items()}
    if len(folded) < len(data):
        raise SpecError.at("", "A key is given twice, in different letter case. Keep one.")
    return folded


def part_of(spec: Mapping[str, Any], name: str) -> dict[str, Any]:
    """The keys that a spec gives under this one."""
    keys = folded_keys(spec.get(name) or {})
    return {key: value for key, value in keys.items() if value is not None}


CaseFolded = BeforeValidator(_folded)
Name = Annotated[str, Field(max_length=200), AfterValidator(storable_text)]
Text = Annotated[str, Field(max_length=4000), AfterValidator(storable_text)]
Key = Annotated[str, Field(pattern=r"^[a-z0-9]([a-z0-9._-]*[a-z0-9])?$", max_length=100), CaseFolded]
Reference = Annotated[str, Field(min_length=1, max_length=200), CaseFolded]


class Document(BaseModel):
    """A set of keys and values that a user wrote. A null value reads as if the key were left out."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True, defer_build=True)

    @classmethod
    def parse(cls, data: object) -> Self:
        """Validate, raising `SpecError` with every fault found."""
        try:
            return cls.model_validate(data)
        except ValidationError as invalid:
            raise SpecError([error for detail in invalid.errors() for error in _field_errors(detail)]) from None

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        data = folded_keys(data)
        unknown = [key for key in data if key not in cls.model_fields][:10]
        if unknown:
            raise SpecError(
                [
                    {"field": quoted(key).strip("'"), "message": f"Unknown key. {suggestion(key, cls.model_fields)}"}
                    for key in unknown
                ]
            )
        return {key: value for key, value in data.items() if value is not None}


def key_or(document: type[Document]) -> PlainValidator:
    """A catalog key, or the thing itself written out."""

    def validate(value: object) -> str | Document:
        if isinstance(value, str):
            return value.strip().lower()
        if not isinstance(value, Mapping):
            raise ValueError(f"Give a catalog key or a set of keys and values, not {quoted(value)}.")
        return document.parse(value)

    return PlainValidator(validate, json_schema_input_type=str | document)


def shorthand(expand: Callable[[str], dict[str, Any]], document: type[Document]) -> BeforeValidator:
    """Let one word stand for a whole document, as in `stack: vllm`."""
    return BeforeValidator(
        lambda value: expand(value) if isinstance(value, str) else value, json_schema_input_type=str | document
    )


_MESSAGES = {
    "missing": "This is required.",
    "greater_than": "Give a number above {gt}.",
    "greater_than_equal": "Give at least {ge}.",
    "less_than": "Give a number below {lt}.",
    "less_than_equal": "Give at most {le}.",
    "literal_error": "Choose {expected}.",
    "model_type": "Give a set of keys and values.",
    "dict_type": "Give a set of keys and values.",
    "bool_type": "Give true or false.",
    "bool_parsing": "Give true or false.",
    "string_type": "Give text. Put a number in quotes, if it is meant as text.",
    "string_too_short": "This cannot be blank.",
    "string_too_long": "Give at most {max_length} characters.",
    "too_short": "Give {min_length} or more items.",
    "too_long": "Give at most {max_length} items.",
    "enum": "Choose {expected}.",
    "string_pattern_mismatch": "Use letters and digits, with dots, dashes or underscores between them.",
}
# Pydantic has several errors for each type, whose names begin with it.
_WANTED = {
    "list": "Give a list.",
    "tuple": "Give a list.",
    "int": "Give a whole number.",
    "float": "Give a number.",
    "finite": "Give a number.",
    "date": "Give a date, such as 2026-03-04.",
    "datetime": "Give a date and time, such as 2026-03-04 18:30.",
    "url": "Give a web address, such as https://example.com/.",
}


def _field_errors(detail: ErrorDetails) -> list[FieldError]:
    field = ".".join(str(part) for part in detail["loc"])
    context = detail.get("ctx", {})
    cause = context.get("error")
    if isinstance(cause, SpecError):
        return cause.under(field).errors
    if detail["type"] == "value_error":
        return [{"field": field, "message": str(cause)}]
    template = _MESSAGES.get(detail["type"]) or _WANTED.get(detail["type"].partition("_")[0])
    figures = {name: exact(value) if isinstance(value, int | float) else value for name, value in context.items()}
    message = template.format(**figures) if template else f"Cannot use {quoted(detail['input'])} here."
    return [{"field": field, "message": message}]
