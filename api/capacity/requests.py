"""The `requests/` routes: capacity requests, and the actions that move one from status to status."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request as ApiRequest
from rest_framework.response import Response

from api.authentication import current_user
from api.capacity.filters import RequestFilters
from api.filters import query_as
from api.idempotency import save_and_answer
from api.resources import ID_PATTERN, PreparedResourceViewSet
from api.schema import component_ref, query_parameters
from costmodel.core.documents import Document
from planner.accounts.access import require_reviewer, require_writer
from planner.accounts.models import User
from planner.capacity import decisions
from planner.capacity.access import access_request, readable_requests
from planner.capacity.check import RequestCheck, check_request
from planner.capacity.decisions import Approval, Grant, Reason
from planner.capacity.filing import Filing, delete_request, prepare_amendment, prepare_edit, prepare_filing
from planner.capacity.models import Booking, Event, Request
from planner.capacity.stage_order import FiledStage, stages_of
from planner.capacity.standing import finding
from planner.core.editing import Write


class BookingSerializer(serializers.ModelSerializer[Booking]):
    phase = serializers.ChoiceField(("scheduled", "active", "ended", "void"), help_text="From the clock.")

    class Meta:
        model = Booking
        fields = ("gpus", "start", "end", "granted_end", "phase")


class EventSerializer(serializers.ModelSerializer[Event]):
    actor = serializers.CharField(source="actor.username")

    class Meta:
        model = Event
        fields = ("at", "actor", "action", "from_status", "to_status", "reason", "note")


class RequestSerializer(serializers.ModelSerializer[Request]):
    team = serializers.CharField(source="team.slug")
    pool = serializers.CharField(source="pool.slug")
    author = serializers.CharField(source="author.username")
    amends = serializers.IntegerField(source="amends.request_id", allow_null=True, help_text="A request's id.")
    verdict = serializers.SerializerMethodField(help_text="Against the plan or, once the run has reported, its speed.")
    summary = serializers.SerializerMethodField(help_text="The check, in a sentence.")
    booking = BookingSerializer(allow_null=True, help_text="What was granted.")
    events = EventSerializer(many=True)
    project = serializers.IntegerField(source="stage.project_id", allow_null=True, help_text="Its stages share this.")
    stage = serializers.CharField(source="stage.name", allow_null=True)
    after = serializers.SerializerMethodField(help_text="The names of the stages that must end before this one starts.")
    out_of_order = serializers.SerializerMethodField(help_text="Why it no longer follows those, or null if it does.")

    class Meta:
        model = Request
        fields = (
            *("id", "status", "team", "pool", "author", "plan", "kind", "purpose", "priority"),
            *("gpus", "start", "end", "runs", "whole_run", "contingency", "amends"),
            *("verdict", "summary", "booking", "events"),
            *("created_at", "updated_at", "project", "stage", "after", "out_of_order"),
        )

    @cached_property
    def _stages(self) -> dict[int, FiledStage]:
        """Read once for a whole list."""
        shown: Any = self.root.instance
        return stages_of([shown] if isinstance(shown, Request) else shown)

    def get_verdict(self, request: Request) -> str:
        return finding(request).verdict

    def get_summary(self, request: Request) -> str:
        return finding(request).summary

    def get_after(self, request: Request) -> list[str]:
        stage = self._stages.get(request.stage_id or 0)
        return stage.after_names if stage else []

    def get_out_of_order(self, request: Request) -> str | None:
        stage = self._stages.get(request.stage_id or 0)
        return stage.fault_of(request) if stage else None


def _post_action(body: type[Document], url_path: str | None = None) -> Callable[[Any], Any]:
    """Decorates a view method as a POST action on one request, with `body` as its documented request body."""
    documented = extend_schema(request={"application/json": component_ref(body)})
    return lambda view: documented(action(detail=True, methods=["post"], url_path=url_path)(view))


class Requests(PreparedResourceViewSet):
    """Teams' requests for GPUs in a pool, newest first. Room is tested only at approval."""

    document = Filing
    serializer_class = RequestSerializer
    filterset_class = RequestFilters
    lookup_field = "id"
    lookup_value_regex = ID_PATTERN
    action_parameters = {"check": list(Grant.model_fields)}  # noqa: RUF012

    def get_queryset(self) -> QuerySet[Request]:
        return readable_requests()

    def find(self, user: User, key: str, *, to_change: bool) -> Request:
        return access_request(user, int(key), to_change=to_change)

    def require_creator(self, user: User) -> None:
        require_writer(user)

    def prepare_add(self, user: User, fields: Filing) -> Write[Request]:
        return prepare_filing(user=user, fields=fields)

    def prepare_change(self, user: User, row: Request, fields: Filing) -> Write[Request]:
        return prepare_edit(user=user, request=row, fields=fields)

    def remove(self, row: Request) -> None:
        delete_request(user=current_user(self.request), request=row)

    @extend_schema(parameters=query_parameters(Grant), responses={200: component_ref(RequestCheck)})
    @action(detail=True)
    def check(self, request: ApiRequest, **_: str) -> Response:
        """The reviewer's check: of the terms asked for or granted, or of smaller or later ones."""
        return Response(check_request(self.get_url_object(), query_as(request, Grant)))

    @_post_action(Reason)
    def submit(self, request: ApiRequest, **_: str) -> Response:
        """Submit it for review, after which its terms and plan cannot be edited. For the team."""
        return self._move("submit")

    @_post_action(Reason)
    def withdraw(self, request: ApiRequest, **_: str) -> Response:
        """Withdraw it before a decision. For the team."""
        return self._move("withdraw")

    @_post_action(Reason, "send-back")
    def send_back(self, request: ApiRequest, **_: str) -> Response:
        """Send it back, so that the team can edit it and submit it again. For a reviewer."""
        return self._move("send_back")

    @_post_action(Reason)
    def reject(self, request: ApiRequest, **_: str) -> Response:
        """Reject a submitted request. For a reviewer."""
        return self._move("reject")

    @_post_action(Approval)
    def approve(self, request: ApiRequest, **_: str) -> Response:
        """Book it. For a reviewer. Without room it is a 409, with `shortfall_gpus`, `in_the_way` and `earliest_fit`."""
        user, row = current_user(request), self.get_url_object()
        require_reviewer(user)
        write = decisions.prepare_approval(user=user, request=row, approval=Approval.parse(request.data))
        return self._decide(lambda _, locked, __: write(locked))

    @_post_action(Reason)
    def cancel(self, request: ApiRequest, **_: str) -> Response:
        """End its booking now, keeping the past hours, or call off one yet to begin. For the team or a reviewer."""
        return self._with_reason(decisions.cancel)

    @_post_action(Reason)
    def release(self, request: ApiRequest, **_: str) -> Response:
        """Another name for `cancel`."""
        return self._with_reason(decisions.cancel)

    @_post_action(Reason)
    def void(self, request: ApiRequest, **_: str) -> Response:
        """Take a mistaken booking out of the ledger, its past hours too. For an admin, who must give a `reason`."""
        return self._with_reason(decisions.void)

    @_post_action(Filing)
    def amend(self, request: ApiRequest, **_: str) -> Response:
        """File an amendment: a new request, on the booking's terms but for those given. For the team."""
        user = current_user(request)
        return self.respond_to_change(lambda row: prepare_amendment(user=user, request=row, changes=request.data))

    def _move(self, name: str) -> Response:
        return self._with_reason(partial(decisions.move, action=name))

    def _with_reason(self, decide: Callable[..., Request]) -> Response:
        return self._decide(lambda user, row, body: decide(user=user, request=row, reason=Reason.parse(body).reason))

    def _decide(self, decide: Callable[[User, Request, Any], Request]) -> Response:
        user, body = current_user(self.request), self.request.data  # A slow client is waited for before the lock.
        return save_and_answer(self.request, lambda: self.object_response(decide(user, self.get_locked_object(), body)))
