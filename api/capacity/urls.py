from django.urls import path, re_path
from rest_framework.routers import SimpleRouter

from api.capacity import allocation, exports, imports, options, pools, progress, projects, prometheus, reports, requests
from api.resources import ID_PATTERN, KEY_PATTERN

router = SimpleRouter()
router.register("pools", pools.Pools, "pool")
router.register("requests", requests.Requests, "request")
router.register("imports", imports.Imports, "import")

urlpatterns = [
    *router.urls,
    re_path(f"^pools/(?P<slug>{KEY_PATTERN})/usage/$", imports.Usage.as_view()),
    re_path(f"^pools/(?P<slug>{KEY_PATTERN})/prometheus/$", prometheus.PoolPrometheus.as_view()),
    re_path(f"^pools/(?P<slug>{KEY_PATTERN})/allocation/$", allocation.PoolAllocation.as_view()),
    re_path(f"^requests/(?P<id>{ID_PATTERN})/progress/$", progress.RequestProgress.as_view()),
    re_path(f"^requests/(?P<id>{ID_PATTERN})/progress/record/$", progress.RecordedProgress.as_view()),
    re_path(f"^scenarios/(?P<id>{ID_PATTERN})/options/$", options.ScenarioOptions.as_view()),
    re_path(f"^plans/(?P<id>{ID_PATTERN})/requests/$", projects.ProjectRequests.as_view()),
    path("bookings/import/", imports.Bookings.as_view()),
    path("reports/requests/", reports.RequestsReport.as_view(), name="requests-report"),
    path("reports/bookings/", reports.BookingsReport.as_view(), name="bookings-report"),
    path("reports/utilization/", reports.UtilizationReport.as_view(), name="utilization-report"),
    path("reports/chargeback/", reports.ChargebackReport.as_view(), name="chargeback-report"),
    path("reports/procurement/", reports.ProcurementReport.as_view(), name="procurement-report"),
    path("reports/pools/", reports.PoolsReport.as_view(), name="pools-report"),
    path("reports/teams/", reports.TeamsReport.as_view(), name="teams-report"),
    path("exports/slurm/", exports.Slurm.as_view(), name="slurm-export"),
    path("exports/kueue/", exports.Kueue.as_view(), name="kueue-export"),
    path("exports/ical/", exports.Ical.as_view(), name="ical-export"),
    path("calendar-feed/", exports.FeedAddress.as_view()),
    path("calendar-feed/<slug:secret>.ics", exports.Feed.as_view(), name="calendar-feed"),
]
