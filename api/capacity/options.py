"""The `scenarios/{id}/options/` route: when, and in which pool, a scenario could run."""

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from api.authentication import current_user
from api.filters import query_as
from api.schema import component_ref, query_parameters
from planner.capacity.options import CapacityOptions, OptionsQuery, options_for_scenario
from planner.capacity.projects.options import ProjectOptions, placement_for, project_options
from planner.capacity.workload.kinds import has_stages
from planner.scenarios.access import access_scenario

_SHAPES = [component_ref(CapacityOptions), component_ref(ProjectOptions)]


class ScenarioOptions(APIView):
    @extend_schema(parameters=query_parameters(OptionsQuery), responses={200: {"anyOf": _SHAPES}})
    def get(self, request: Request, id: str) -> Response:
        """When it could run: a run's options that finish soonest and that cost least, or a place for each stage.

        For a project, `whole_run` is on unless it is given.
        """
        scenario = access_scenario(current_user(request), int(id))
        query = query_as(request, OptionsQuery)
        if scenario.plan and has_stages(scenario.plan.kind):
            return Response(project_options(placement_for(scenario.plan, query)))
        return Response(options_for_scenario(scenario, query))
