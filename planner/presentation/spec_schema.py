"""The spec's JSON Schema, for editors. It is made from the classes that check a spec, and takes what they take."""

import json
from functools import cache
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from costmodel.catalog.builtin import builtin_catalog
from costmodel.core.documents import CaseFolded, one_or_more
from costmodel.core.quantities import Suffixes, suffixes_of
from costmodel.kinds import ANY_SPEC, KINDS, OTHER_NAMES
from costmodel.projects.spec import as_name
from planner.presentation.labels import label

Schema = dict[str, Any]

_REF = "#/definitions/{model}"
_TEXT = {"type": "string"}
_NULL = {"type": "null"}
_BOUNDS = {"ge": "minimum", "le": "maximum"}
_ANNOTATIONS = ("title", "default", "description")
_NAMES_FOR = {"InlineModel": "ModelName", "InlineHardware": "HardwareName", "Datasheet": "HardwareName"}
_STARTS_AS_A_NUMBER = r"^\s*([Uu][Ss][Dd$]|\$)?\s*[-+.0-9]"


@cache
def spec_schema() -> str:
    """As text, in draft 7, which is the newest that every editor reads."""
    generated = TypeAdapter(ANY_SPEC).json_schema(ref_template=_REF, schema_generator=_Generator)["$defs"]
    definitions = {name: _document(each, generated) for name, each in generated.items()}
    with_gpus = [name for name, kind in KINDS.items() if kind.demands]
    definitions["Stage"]["properties"]["spec"] |= _by_kind(with_gpus)
    catalog = builtin_catalog()
    definitions["ModelName"] = _TEXT | {"examples": [*catalog.models]}
    definitions["HardwareName"] = _TEXT | {"examples": [*catalog.accelerators, *catalog.clusters]}
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "A Ridgeline spec"}
    return json.dumps(head | _by_kind([*KINDS]) | {"definitions": definitions}, indent=2, ensure_ascii=False) + "\n"


class _Generator(GenerateJsonSchema):
    """Adds the forms that a field takes before its own type is checked."""

    def function_before_schema(self, schema: Any) -> Schema:
        described, reads = super().function_before_schema(schema), schema["function"]["function"]
        if reads is one_or_more:
            return {"anyOf": [described, described["items"]]}
        if reads is as_name:
            return {"type": ["string", "integer"]}
        if reads is CaseFolded.func and "enum" in described:
            return _one_of_words(described["enum"])
        if suffixes := suffixes_of(reads):
            advice = {"description": suffixes.advice} if isinstance(suffixes, Suffixes) else {}
            return {"type": [each["type"] for each in described["anyOf"]], "pattern": _STARTS_AS_A_NUMBER} | advice
        return described


def _one_of_words(words: list[str]) -> Schema:
    """An editor offers the words, and takes them in any letter case."""
    spelled = ("".join(f"[{char}{char.upper()}]" if char.isalpha() else char for char in word) for word in words)
    return {"anyOf": [{"enum": words}, _TEXT | {"pattern": f"^({'|'.join(spelled)})$"}]}


def _by_kind(kinds: list[str]) -> Schema:
    """Only the named kind's keys apply, so an editor offers and checks only those."""
    names = {kind: [kind, *(other for other, meant in OTHER_NAMES.items() if meant == kind)] for kind in kinds}
    any_name = _one_of_words([name for each in names.values() for name in each])
    return {
        "type": "object",
        "required": ["kind"],
        "properties": {"kind": {"description": "The kind of question, which decides the other keys."} | any_name},
        "allOf": [
            {
                "if": {"required": ["kind"], "properties": {"kind": _one_of_words(each)}},
                "then": _ref(KINDS[kind].spec.__name__),
            }
            for kind, each in names.items()
        ],
    }


def _document(document: Schema, generated: Schema) -> Schema:
    required = document.get("required", ())
    properties = {
        name: {} if name == "kind" else _field(name, field, generated, is_required=name in required)
        for name, field in document["properties"].items()
    }
    return {key: value for key, value in document.items() if key != "title"} | {"properties": properties}


def _field(name: str, field: Schema, generated: Schema, *, is_required: bool) -> Schema:
    notes = [each.get("description") for each in (field, *field.get("anyOf", ()))]
    described = {"description": " ".join(filter(None, [f"{label(name)}.", *notes]))}
    default = {} if field.get("default") is None else {"default": field["default"]}
    forms = _forms(field, generated) + ([] if is_required else [_NULL])  # A null reads as if the key were left out.
    return described | default | _any_of(forms)


def _forms(field: Schema, generated: Schema) -> list[Schema]:
    """The alternatives that a field takes, other than null, as one flat list."""
    if "anyOf" in field:
        document = next((form["$ref"].rpartition("/")[2] for form in field["anyOf"] if "$ref" in form), None)
        forms = (_shorthand(document, generated) if form == _TEXT and document else form for form in field["anyOf"])
        return [each for form in forms if form != _NULL for each in _forms(form, generated)]
    # Pydantic leaves the bounds of a field that also takes text under its own names for them.
    form = {_BOUNDS.get(key, key): value for key, value in field.items() if key not in _ANNOTATIONS}
    return [form | ({"items": _any_of(_forms(form["items"], generated))} if "items" in form else {})]


def _shorthand(document: str, generated: Schema) -> Schema:
    """The words that may stand for a set of keys: a catalog's names, or the values of its first key."""
    first_key: Schema = next(iter(generated[document]["properties"].values()))
    return _ref(_NAMES_FOR[document]) if document in _NAMES_FOR else first_key


def _any_of(forms: list[Schema]) -> Schema:
    return forms[0] if len(forms) == 1 else {"anyOf": forms}


def _ref(name: str) -> Schema:
    return {"$ref": _REF.format(model=name)}
