"""The `plans/{id}/requests/` route, which files all of a project's stages."""

from drf_spectacular.utils import extend_schema
from rest_framework import status
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from api.authentication import current_user
from api.capacity.requests import RequestSerializer
from api.filters import refuse_unknown_parameters
from api.idempotency import save_and_answer
from api.schema import ResourceSchema, component_ref
from planner.accounts.access import require_writer
from planner.capacity.projects.filing import ProjectFiling, prepare_project
from planner.core.editing import until_current
from planner.scenarios.access import access_plan


class ProjectRequests(APIView):
    schema = ResourceSchema()

    @extend_schema(
        request={"application/json": component_ref(ProjectFiling)}, responses={201: RequestSerializer(many=True)}
    )
    def post(self, request: Request, id: str) -> Response:
        """File a request for each stage of a project, in order, all or none. An empty body will do."""
        user = current_user(request)
        require_writer(user)
        refuse_unknown_parameters(request, [])
        fields = ProjectFiling.parse(request.data)

        def attempt() -> Response:
            write = prepare_project(user=user, plan=access_plan(user, int(id)), fields=fields)
            return save_and_answer(
                request, lambda: Response(RequestSerializer(write(), many=True).data, status.HTTP_201_CREATED)
            )

        return until_current(attempt)
