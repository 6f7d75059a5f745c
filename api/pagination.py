"""Limit and offset pagination. Past the end is an empty page, which a dashboard can draw, rather than a 404."""

import re
from typing import Any

from rest_framework.pagination import LimitOffsetPagination
from rest_framework.request import Request

from costmodel.core.errors import SpecError


class Pagination(LimitOffsetPagination):
    default_limit = 100
    max_limit = 1000

    def get_limit(self, request: Request) -> int | None:
        _require_whole(request, self.limit_query_param, least=1)
        return super().get_limit(request)

    def get_offset(self, request: Request) -> int:
        _require_whole(request, self.offset_query_param, least=0)
        return super().get_offset(request)

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        """A page's schema, without the `nullable` in DRF's own, which OpenAPI 3.1 dropped."""
        link = {"type": ["string", "null"], "format": "uri"}
        properties = {"count": {"type": "integer"}, "next": link, "previous": link, "results": schema}
        return {"type": "object", "required": list(properties), "properties": properties}


def _require_whole(request: Request, name: str, *, least: int) -> None:
    text = request.query_params.get(name)
    if text and not (re.fullmatch(r"[0-9]{1,18}", text) and int(text) >= least):
        raise SpecError.at(name, f"Give a whole number, {least} or more.")
