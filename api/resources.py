"""The base viewsets of the API's collections: list, read, create, update and delete, with ETags."""

from collections.abc import Collection, Mapping
from typing import Any, ClassVar

from django.db import transaction
from django.urls import reverse
from django.utils.http import parse_etags
from rest_framework import status
from rest_framework.exceptions import APIException
from rest_framework.mixins import ListModelMixin
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import GenericViewSet

from api.authentication import current_user
from api.filters import Filters, refuse_unknown_parameters
from api.schema import ResourceSchema
from costmodel.core.documents import Document
from planner.accounts.models import User
from planner.core.editing import version_of

KEY_PATTERN = "[A-Za-z0-9._-]+"
ID_PATTERN = "[0-9]{1,18}"


class PreconditionFailed(APIException):
    status_code = status.HTTP_412_PRECONDITION_FAILED
    default_detail = "This has changed since you read it. Read it again, and send its new ETag as If-Match."


def created(request: Request, noun: str, body: Mapping[str, Any]) -> Response:
    location = request.build_absolute_uri(reverse(f"api:{noun}-detail", args=[body["id"]]))
    return Response(body, status.HTTP_201_CREATED, headers={"Location": location})


class ReadOnlyResourceViewSet(ListModelMixin, GenericViewSet[Any]):
    filterset_class: type[Filters] = Filters
    schema = ResourceSchema()
    action_parameters: ClassVar[Mapping[str, Collection[str]]] = {}
    """By action, the query parameters that it accepts. The list's come from `filterset_class`."""

    def find(self, user: User, key: str, *, to_change: bool) -> Any:
        """Looks up one object through the planner's access function, which checks the user's permissions."""
        raise NotImplementedError

    def get_url_object(self, *, to_change: bool = False) -> Any:
        """The object that the URL names, like DRF's `get_object`."""
        return self.find(current_user(self.request), self.kwargs[self.lookup_field], to_change=to_change)

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        known = {"list": [*self.filterset_class.base_filters, "limit", "offset"], **self.action_parameters}
        refuse_unknown_parameters(request, known.get(self.action, []))

    def retrieve(self, request: Request, **_: str) -> Response:
        return self.object_response(self.get_url_object())

    def object_response(self, row: Any) -> Response:
        """A response that holds the serialized object."""
        return Response(self.get_serializer(row).data)


class ResourceViewSet(ReadOnlyResourceViewSet):
    document: ClassVar[type[Document]]
    """The pydantic model that validates a request's body."""

    def require_creator(self, user: User) -> None:
        """Raises unless the user may create one. It runs first, so nobody corrects a body only to be refused."""
        raise NotImplementedError

    def add(self, user: User, fields: Any) -> Any:
        raise NotImplementedError

    def change(self, user: User, row: Any, fields: Any) -> Any:
        raise NotImplementedError

    def remove(self, row: Any) -> None:
        row.delete()

    def object_response(self, row: Any) -> Response:
        return Response(self.get_serializer(row).data, headers={"ETag": _etag(row)})

    def create(self, request: Request) -> Response:
        self.require_creator(current_user(request))
        row = self.add(current_user(request), self._parse(request.data))
        response = self.object_response(row)
        response.status_code = status.HTTP_201_CREATED
        response["Location"] = request.build_absolute_uri(f"{getattr(row, self.lookup_field)}/")
        return response

    def update(self, request: Request, **_: str) -> Response:
        return self._update(request.data, keep_others=False)

    def partial_update(self, request: Request, **_: str) -> Response:
        return self._update(request.data, keep_others=True)

    @transaction.atomic
    def destroy(self, request: Request, **_: str) -> Response:
        self.remove(self.get_locked_object())
        return Response(status=status.HTTP_204_NO_CONTENT)

    def get_locked_object(self) -> Any:
        """Locks and returns the object that the URL names. Raises a 412 if If-Match names another version."""
        row = self.get_url_object(to_change=True)
        expected = self.request.headers.get("If-Match")
        # A proxy that compresses marks the ETag as weak, and it still names the same version.
        if expected is not None and not {"*", _etag(row), f"W/{_etag(row)}"} & set(parse_etags(expected)):
            raise PreconditionFailed
        return row

    @transaction.atomic
    def _update(self, body: Mapping[str, Any], *, keep_others: bool) -> Response:
        row = self.get_locked_object()
        current = self.get_serializer(row).data if keep_others else {}
        return self.object_response(self.change(current_user(self.request), row, self._parse({**current, **body})))

    def _parse(self, body: Mapping[str, Any]) -> Document:
        """Validates a body. Read-only fields are dropped first, so that a response can be sent back as it is."""
        read_only = self.get_serializer().fields.keys() - self.document.model_fields.keys()  # type: ignore[attr-defined]
        return self.document.parse({key: value for key, value in body.items() if key not in read_only})


def _etag(row: Any) -> str:
    return f'"{version_of(row)}"'
