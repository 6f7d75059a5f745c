"""The routes by which a team reports its run's progress, and records that for calibration."""

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from api.authentication import current_user
from api.filters import query_as, refuse_unknown_parameters
from api.idempotency import save_and_answer
from api.parsing import uploaded
from api.schema import component_ref, query_parameters
from planner.calibrations.runs import RecordedRuns
from planner.capacity.access import access_request
from planner.capacity.progress import logs, reports
from planner.capacity.progress.fields import ProgressFields
from planner.core.editing import until_current


class RequestProgress(APIView):
    @extend_schema(responses={200: component_ref(reports.RunOutlook)})
    def get(self, request: Request, id: str) -> Response:
        """The run's latest report, against its booking as that is now."""
        refuse_unknown_parameters(request, [])
        asked = access_request(current_user(request), int(id))
        return Response(reports.outlook(asked, reports.latest_progress(asked)))

    @extend_schema(
        request={"application/json": component_ref(ProgressFields), "text/plain": OpenApiTypes.BINARY},
        parameters=query_parameters(ProgressFields),
        responses={200: component_ref(reports.RunOutlook)},
    )
    def post(self, request: Request, id: str) -> Response:
        """Report how far the run has come, or send its log. Parameters add to a log, or correct it. For the team."""
        user = current_user(request)
        reports.require_reporter(user, access_request(user, int(id)))
        given = query_as(request, ProgressFields).model_dump(exclude_unset=True)
        reading = logs.read_progress(uploaded(request, logs.MAX_BYTES).read(), given)

        def attempt() -> Response:
            asked = access_request(user, int(id))
            write = reports.prepare_progress(user=user, request=asked, reading=reading)
            return save_and_answer(request, lambda: Response(reports.outlook(asked, write())))

        return until_current(attempt)


class RecordedProgress(APIView):
    @extend_schema(request=None, responses={200: component_ref(RecordedRuns)})
    def post(self, request: Request, id: str) -> Response:
        """Record the latest report as a measured run of the pool's cluster, with the plan's layout. For the team."""
        user = current_user(request)
        refuse_unknown_parameters(request, [])
        return Response(reports.record_for_calibration(user=user, request=access_request(user, int(id))))
