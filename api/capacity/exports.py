"""The `exports/` and `calendar-feed/` routes, which give the bookings in Slurm's, Kueue's and iCalendar's formats."""

from typing import ClassVar

from django.conf import settings
from django.db.models import QuerySet
from django.http import HttpResponse
from django.urls import reverse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import status
from rest_framework.generics import GenericAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView
from typing_extensions import TypedDict

from api.authentication import current_user
from api.capacity.filters import PoolAndTeamFilters
from api.filters import ID, AnyOf, Moment, refuse_unknown_parameters, validated_data
from api.schema import component_ref
from planner.accounts.access import named_teams
from planner.accounts.credentials import create_feed_secret, is_feed_secret, revoke_feed
from planner.capacity.access import named_pools
from planner.capacity.exports.ical import ical_feed
from planner.capacity.exports.kueue import kueue_quotas
from planner.capacity.exports.slurm import slurm_script
from planner.capacity.models import Booking
from planner.core.errors import NotFound
from planner.core.moments import now


def _text(media_type: str) -> dict[tuple[int, str], OpenApiTypes]:
    return {(200, media_type): OpenApiTypes.STR}


def _site_url(request: Request) -> str:
    return str(settings.PUBLIC_URL or request.build_absolute_uri("/").rstrip("/"))


class Export(GenericAPIView[Booking]):
    filterset_class: ClassVar[type[PoolAndTeamFilters]] = PoolAndTeamFilters
    pagination_class = None

    def get_queryset(self) -> QuerySet[Booking]:
        return Booking.objects.all()

    def filters(self) -> PoolAndTeamFilters:
        refuse_unknown_parameters(self.request, self.filterset_class.base_filters)
        filters = self.filterset_class(self.request.query_params, self.get_queryset())
        validated_data(filters)
        return filters


class SlurmFilters(PoolAndTeamFilters):
    request = AnyOf("request", ID)


class Slurm(Export):
    filterset_class = SlurmFilters

    @extend_schema(filters=True, responses=_text("text/plain"))
    def get(self, request: Request) -> HttpResponse:
        """A shell script that brings Slurm's reservations in line with the bookings."""
        filters = self.filters()
        given = validated_data(filters)
        whole_pools = [] if given["team"] or given["request"] else named_pools(given["pool"])
        return HttpResponse(slurm_script(filters.qs, whole_pools=whole_pools), content_type="text/plain; charset=utf-8")


class KueueFilters(PoolAndTeamFilters):
    at = Moment(help_text="By default now.")
    cover = AnyOf("cover", keeps_case=True)


class Kueue(Export):
    filterset_class = KueueFilters

    @extend_schema(filters=True, responses={(200, "application/yaml"): OpenApiTypes.ANY})
    def get(self, request: Request) -> HttpResponse:
        """A ClusterQueue and a LocalQueue for each team, with its quota at one instant.

        `cover` names the resources that pods ask for beside CPUs, memory and GPUs, such as `vpc.amazonaws.com/efa`.
        """
        given = validated_data(self.filters())
        pools, teams = named_pools(given["pool"]), named_teams(given["team"])
        quotas = kueue_quotas(pools, teams, given["at"] or now(), given["cover"])
        return HttpResponse(quotas, content_type="application/yaml")


class Ical(Export):
    @extend_schema(filters=True, responses=_text("text/calendar"))
    def get(self, request: Request) -> HttpResponse:
        """The bookings as iCalendar events."""
        feed = ical_feed(self.filters().qs, _site_url(request))
        return HttpResponse(feed, content_type="text/calendar; charset=utf-8")


class Feed(Ical):
    authentication_classes = ()
    permission_classes = ()

    @extend_schema(operation_id="calendar_feed_retrieve", filters=True, responses=_text("text/calendar"))
    def get(self, request: Request, secret: str = "") -> HttpResponse:
        """The same events as `exports/ical/`, for a calendar program, which cannot send a token."""
        if not is_feed_secret(secret):
            raise NotFound("This feed was revoked, or never made. Make a new one at calendar-feed/.")
        return super().get(request)


class FeedUrl(TypedDict):
    url: str


class FeedAddress(APIView):
    @extend_schema(request=None, responses={201: component_ref(FeedUrl)})
    def post(self, request: Request) -> Response:
        """Make your secret address for the bookings. It is shown once, and your earlier one stops working."""
        path = reverse("api:calendar-feed", args=[create_feed_secret(user=current_user(request))])
        return Response(
            {"url": _site_url(request) + path}, status.HTTP_201_CREATED, headers={"Cache-Control": "no-store"}
        )

    @extend_schema(responses={204: None})
    def delete(self, request: Request) -> Response:
        """Revoke your address."""
        revoke_feed(user=current_user(request))
        return Response(status=status.HTTP_204_NO_CONTENT)
