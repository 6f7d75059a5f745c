"""The `scenarios/{id}/options/` route: when, and in which pool, a scenario could run."""

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from api.authentication import current_user
from api.filters import query_as
from api.schema import component_ref, query_parameters
from planner.capacity.options import CapacityOptions, OptionsQuery, options_for_scenario
from planner.scenarios.access import access_scenario


class ScenarioOptions(APIView):
    @extend_schema(parameters=query_parameters(OptionsQuery), responses={200: component_ref(CapacityOptions)})
    def get(self, request: Request, id: str) -> Response:
        """When a training or offline job could run: the options that finish soonest and that cost least."""
        scenario = access_scenario(current_user(request), int(id))
        return Response(options_for_scenario(scenario, query_as(request, OptionsQuery)))
