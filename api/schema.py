"""The OpenAPI document. Specs, results and request bodies come from the same types that check and make them."""

from typing import Any

from django.core.exceptions import ImproperlyConfigured
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import OpenApiParameter, extend_schema_field
from pydantic import TypeAdapter
from pydantic.json_schema import JsonSchemaMode
from rest_framework import serializers

from api.problems import MEDIA_TYPE
from costmodel.core.documents import Document
from costmodel.kinds import ANY_RESULT, ANY_SPEC

_REF = "#/components/schemas/{model}"
_components: dict[str, Any] = {"Spec": ANY_SPEC, "Result": ANY_RESULT}
_patched: set[str] = set()
DRY_RUN = OpenApiParameter("dry_run", bool, description="Say what would change, and change nothing.")
_TEXT = {"type": "string"}
_PROBLEM = {
    "type": "object",
    "description": "An RFC 9457 problem document.",
    "required": ["type", "title", "status", "detail", "errors"],
    "properties": {
        "type": _TEXT,
        "title": _TEXT,
        "status": {"type": "integer"},
        "detail": _TEXT,
        "errors": {
            "type": "array",
            "items": {
                "type": "object",
                "required": ["field", "message"],
                "properties": {"field": _TEXT, "message": _TEXT},
            },
        },
    },
}


def ref(name: str) -> dict[str, Any]:
    return {"$ref": _REF.format(model=name)}


def component_ref(shape: type) -> dict[str, Any]:
    """Registers a `Document` or a `TypedDict` as an OpenAPI component, and returns a reference to it."""
    _components[shape.__name__] = shape
    return ref(shape.__name__)


def query_parameters(document: type[Document]) -> list[OpenApiParameter]:
    """The OpenAPI parameters of a route that parses its query string as this document."""
    return [
        OpenApiParameter(name, schema.get("anyOf", [schema])[0], description=schema.get("description", ""))
        for name, schema in document.model_json_schema()["properties"].items()
    ]


@extend_schema_field({"type": "object", "description": "The spec as it was written, in the form of `Spec`."})
class StoredSpecField(serializers.JSONField):
    """Not typed as `Spec`, since today's limits do not apply to what is already stored."""


@extend_schema_field(ref("Result"))
class ResultField(serializers.JSONField):
    """A result of any kind."""


class ResourceSchema(AutoSchema):
    """Documents a view's `document` as its request body, and If-Match on its changes."""

    def get_request_serializer(self) -> Any:
        document = getattr(self.view, "document", None)
        if document is None or getattr(self.view, "action", "") not in ("create", "update", "partial_update"):
            return None
        body = component_ref(document)
        if self.method == "PATCH":
            _patched.add(document.__name__)
            body = ref(f"{document.__name__}Changes")
        return {"application/json": body}

    def get_override_parameters(self) -> list[Any]:
        if self.method == "POST":
            return [
                OpenApiParameter("Idempotency-Key", str, OpenApiParameter.HEADER, description="Makes a retry safe.")
            ]
        if self.method not in ("PUT", "PATCH", "DELETE"):
            return []
        return [OpenApiParameter("If-Match", str, OpenApiParameter.HEADER, description="The ETag that you last read.")]


def add_documents(result: dict[str, Any], **_: Any) -> dict[str, Any]:
    """The hook that adds the registered components. Their validation mode is what accepts "15T" as a number."""
    mode: JsonSchemaMode = "validation"
    roots, shared = TypeAdapter.json_schemas(
        [(name, mode, TypeAdapter(annotation)) for name, annotation in sorted(_components.items())], ref_template=_REF
    )
    schemas = {name: roots[name, mode] for name in ("Spec", "Result")} | shared["$defs"]
    for name in _patched:
        schemas[f"{name}Changes"] = schemas[name] | {"title": f"{name}Changes", "required": []}
    _drop_column_ranges(result["components"]["schemas"])
    if duplicates := schemas.keys() & result["components"]["schemas"].keys():
        raise ImproperlyConfigured(f"A serializer and a document are both named {', '.join(duplicates)}. Rename one.")
    result["components"]["schemas"] = dict(sorted((result["components"]["schemas"] | schemas).items()))
    return result


def _drop_column_ranges(schemas: dict[str, Any]) -> None:
    """Removes the column's range that DRF gives an integer field, since it differs between SQLite and PostgreSQL."""
    for schema in schemas.values():
        for field in schema.get("properties", {}).values():
            if field.get("maximum") in (2**31 - 1, 2**63 - 1):
                for name in ("minimum", "maximum", "format"):
                    field.pop(name, None)


def add_problems(result: dict[str, Any], **_: Any) -> dict[str, Any]:
    result["components"]["schemas"]["Problem"] = _PROBLEM
    refusal = {"description": "The request was refused.", "content": {MEDIA_TYPE: {"schema": ref("Problem")}}}
    unavailable = refusal | {"description": "The database is not answering."}
    wait = {"description": "The seconds to wait.", "schema": {"type": "integer"}}
    busy = refusal | {
        "description": "Too many requests, or too much slow work at once. Nothing was changed, so send it again.",
        "headers": {"Retry-After": wait},
    }
    too_long = {"description": "The web server refused the address.", "content": {"text/html": {"schema": _TEXT}}}
    for operations in result["paths"].values():
        for operation in operations.values():
            operation["responses"] |= {"414": too_long, "429": busy, "4XX": refusal, "503": unavailable}
    return result
