"""The base viewsets of the API's collections: list, read, create, update and delete, with ETags."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any, ClassVar

from django.db import transaction
from django.urls import reverse
from django.utils.http import parse_etags
from rest_framework import status
from rest_framework.mixins import ListModelMixin
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import BaseSerializer
from rest_framework.viewsets import GenericViewSet

from api.authentication import current_user
from api.filters import Filters, refuse_unknown_parameters
from api.idempotency import save_and_answer
from api.schema import ResourceSchema
from costmodel.core.documents import Document
from planner.accounts.models import User
from planner.core.editing import Write, until_current, version_of
from planner.core.errors import Stale

KEY_PATTERN = "[A-Za-z0-9._-]+"
ID_PATTERN = "[0-9]{1,18}"


def matched_versions(request: Request) -> set[str] | None:
    """What If-Match names, if it is sent. A proxy that compresses marks an ETag as weak, and it is still the same."""
    expected = request.headers.get("If-Match")
    return None if expected is None else {each.removeprefix("W/").strip('"') for each in parse_etags(expected)}


def _created(request: Request, noun: str, body: Mapping[str, Any]) -> Response:
    location = request.build_absolute_uri(reverse(f"api:{noun}-detail", args=[body["id"]]))
    return Response(body, status.HTTP_201_CREATED, headers={"Location": location})


def create_with(request: Request, noun: str, write: Write[Any], serializer: type[BaseSerializer[Any]]) -> Response:
    """Makes an object and answers 201 with it, once for an Idempotency-Key."""
    return save_and_answer(request, lambda: _created(request, noun, serializer(write()).data))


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

    def prepare_add(self, user: User, fields: Any) -> Write[Any]:
        return partial(self.add, user, fields)

    def change(self, user: User, row: Any, fields: Any) -> Any:
        raise NotImplementedError

    def remove(self, row: Any) -> None:
        row.delete()

    def object_response(self, row: Any) -> Response:
        return Response(self.get_serializer(row).data, headers={"ETag": _etag(row)})

    def create(self, request: Request) -> Response:
        self.require_creator(current_user(request))
        fields = self._parse(request.data)

        def attempt() -> Response:
            write = self.prepare_add(current_user(request), fields)
            return save_and_answer(request, lambda: self._created_response(write()))

        return until_current(attempt)

    def _created_response(self, row: Any) -> Response:
        response = self.object_response(row)
        response.status_code = status.HTTP_201_CREATED
        response["Location"] = self.request.build_absolute_uri(f"{getattr(row, self.lookup_field)}/")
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
        versions = matched_versions(self.request)
        if versions is not None and not {"*", version_of(row)} & versions:
            raise Stale("This has changed since you read it. Read it again, and send its new ETag as If-Match.")
        return row

    @transaction.atomic
    def _update(self, body: Mapping[str, Any], *, keep_others: bool) -> Response:
        row = self.get_locked_object()
        fields = self._changed_fields(row, body, keep_others=keep_others)
        return self.object_response(self.change(current_user(self.request), row, fields))

    def _changed_fields(self, row: Any, body: Mapping[str, Any], *, keep_others: bool) -> Document:
        current = self.get_serializer(row).data if keep_others else {}
        return self._parse({**current, **body})

    def _parse(self, body: Mapping[str, Any]) -> Document:
        """Validates a body. Read-only fields are dropped first, so that a response can be sent back as it is."""
        read_only = self.get_serializer().fields.keys() - self.document.model_fields.keys()  # type: ignore[attr-defined]
        return self.document.parse({key: value for key, value in body.items() if key not in read_only})


class PreparedResourceViewSet(ResourceViewSet):
    """For objects whose changes take computing, which is done under no lock.

    It has `prepare_add` and `prepare_change` in place of `add` and `change`.
    """

    def prepare_change(self, user: User, row: Any, fields: Any) -> Write[Any]:
        raise NotImplementedError

    def respond_to_change(self, prepare: Callable[[Any], Write[Any]]) -> Response:
        """Prepares a change of the URL's object and saves it. If another came between, it starts again at If-Match."""

        def attempt() -> Response:
            with transaction.atomic():
                row = self.get_locked_object()
            write = prepare(row)
            return save_and_answer(self.request, lambda: self.object_response(write()))

        return until_current(attempt)

    def _update(self, body: Mapping[str, Any], *, keep_others: bool) -> Response:
        user, fields = current_user(self.request), partial(self._changed_fields, body=body, keep_others=keep_others)
        return self.respond_to_change(lambda row: self.prepare_change(user, row, fields(row)))


def _etag(row: Any) -> str:
    return f'"{version_of(row)}"'
