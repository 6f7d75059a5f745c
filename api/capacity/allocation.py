"""The `pools/{slug}/allocation/` route: a schedule for the pool's queue, and approving it."""

from http import HTTPStatus

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.exceptions import APIException
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from api.authentication import current_user
from api.filters import ID, AnyOf, Filters, refuse_unknown_parameters, validated_data
from api.idempotency import save_and_answer
from api.resources import matched_versions
from api.schema import component_ref
from planner.accounts.access import require_reviewer
from planner.capacity.access import access_pool, review_queue
from planner.capacity.allocation.proposal import Allocation, approve_proposal, propose, require_waiting
from planner.capacity.decisions import Reason

_LEAVE_OUT = OpenApiParameter("leave_out", description="Ids of requests to plan without, repeated or comma-separated.")
_IF_MATCH = OpenApiParameter(
    "If-Match", str, OpenApiParameter.HEADER, required=True, description="The proposal's ETag."
)


class PreconditionRequired(APIException):
    status_code = HTTPStatus.PRECONDITION_REQUIRED
    default_detail = "Read the proposal first, and send its ETag as If-Match."


class AllocationQuery(Filters):
    leave_out = AnyOf("id", ID)


def _left_out(request: Request) -> list[int]:
    refuse_unknown_parameters(request, ["leave_out"])
    return list(validated_data(AllocationQuery(request.query_params, review_queue()))["leave_out"])


class PoolAllocation(APIView):
    @extend_schema(parameters=[_LEAVE_OUT], responses={200: component_ref(Allocation)})
    def get(self, request: Request, slug: str) -> Response:
        """A schedule for all the pool's waiting requests, with a reason for each. It changes nothing."""
        leave_out = _left_out(request)
        proposal = propose(access_pool(current_user(request), slug), leave_out=leave_out)
        require_waiting(proposal, leave_out)
        return Response(proposal.described(), headers={"ETag": f'"{proposal.version}"'})

    @extend_schema(
        parameters=[_LEAVE_OUT, _IF_MATCH],
        request={"application/json": component_ref(Reason)},
        responses={200: component_ref(Allocation)},
    )
    def post(self, request: Request, slug: str) -> Response:
        """Approve the proposal that this address gave, all or none. For a reviewer. A stale one is a 412."""
        user = current_user(request)
        require_reviewer(user)
        access_pool(user, slug)
        leave_out, reason = _left_out(request), Reason.parse(request.data).reason
        if (versions := matched_versions(request)) is None:
            raise PreconditionRequired

        def approve() -> Response:
            return Response(
                approve_proposal(user=user, slug=slug, versions=versions, leave_out=leave_out, reason=reason)
            )

        return save_and_answer(request, approve)
