"""The base view of the `reports/` routes, which give flat rows without paging, and the reports on plans."""

from typing import Any, ClassVar

import pandas as pd
from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.generics import GenericAPIView
from rest_framework.request import Request

from api.filters import ID, AnyOf, Filters, PlanFilters, refuse_unknown_parameters, validated_data
from costmodel.core.errors import SpecError
from planner.core.slots import acquire_slot
from planner.files.writing import FORMATS
from planner.reports.plans import comparison_report, plans_report
from planner.scenarios.access import listed_plans

_ROWS = {"type": "array", "items": {"type": "object"}}
_BY_MEDIA_TYPE = {each.media_type.partition(";")[0]: name for name, each in FORMATS.items()}


class Report(GenericAPIView[Any]):
    filename: ClassVar[str]
    filterset_class: type[Filters]
    pagination_class = None

    def get_queryset(self) -> Any:
        return listed_plans()

    def table(self, filters: Filters) -> pd.DataFrame:
        raise NotImplementedError

    @extend_schema(
        filters=True,
        parameters=[OpenApiParameter("format", enum=list(FORMATS), description="Wins over the Accept header.")],
        responses={
            (200, media_type): _ROWS if name == "json" else OpenApiTypes.BINARY
            for media_type, name in _BY_MEDIA_TYPE.items()
        },
    )
    def get(self, request: Request, **_: str) -> HttpResponse:
        refuse_unknown_parameters(request, [*self.filterset_class.base_filters, "format"])
        accepted = _BY_MEDIA_TYPE.get(request.get_preferred_type(list(_BY_MEDIA_TYPE)) or "", "json")
        name = request.query_params.get("format", "").lower() or accepted
        if name not in FORMATS:
            raise SpecError.at("format", f"Choose from {', '.join(FORMATS)}.")
        filters = self.filterset_class(request.query_params, self.get_queryset())
        validated_data(filters)
        if name == "xlsx":  # Dashboards read the other two, and must not wait behind slow work.
            acquire_slot()
        response = HttpResponse(FORMATS[name].write(self.table(filters)), content_type=FORMATS[name].media_type)
        response["Vary"] = "Accept"
        if name != "json":
            response["Content-Disposition"] = f'attachment; filename="{self.filename}.{name}"'
        return response


class PlansReport(Report):
    """A row a plan, newest first."""

    filename = "plans"
    filterset_class = PlanFilters

    def table(self, filters: Filters) -> pd.DataFrame:
        return plans_report(plans=filters.qs)


class ComparisonFilters(Filters):
    scenarios = AnyOf("scenario", ID)
    plans = AnyOf("id", ID)
    baseline = AnyOf("id", ID)


class ComparisonReport(Report):
    """A row for each of `scenarios`, from its newest plan, or for each of `plans`.

    Each is set against `baseline`, which is one of those ids, or else against the first finished one of its kind.
    """

    filename = "comparison"
    filterset_class = ComparisonFilters

    def table(self, filters: Filters) -> pd.DataFrame:
        asked = validated_data(filters)
        return comparison_report(
            scenario_ids=asked["scenarios"], plan_ids=asked["plans"], baseline_ids=asked["baseline"]
        )
