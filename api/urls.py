from django.urls import path, re_path
from django.views.generic import RedirectView, TemplateView
from drf_spectacular.views import SpectacularJSONAPIView
from rest_framework.routers import SimpleRouter

from api import (
    calibrations,
    catalog,
    catalog_files,
    model_imports,
    notifications,
    plans,
    replays,
    reports,
    scenarios,
    spec_schema,
    sweeps,
    teams,
)
from api.capacity import urls as capacity
from api.problems import unknown_route
from api.resources import ID_PATTERN, KEY_PATTERN

router = SimpleRouter()
router.register("accelerators", catalog.Accelerators, "accelerator")
router.register("clusters", catalog.Clusters, "cluster")
router.register("prices", catalog.Prices, "price")
router.register("models", catalog.Models, "model")
router.register("teams", teams.Teams, "team")
router.register("scenarios", scenarios.Scenarios, "scenario")
router.register("plans", plans.Plans, "plan")
router.register("replays", replays.Replays, "replay")
router.register("sweeps", sweeps.Sweeps, "sweep")
router.register("runs", calibrations.Runs, "run")
router.register("calibrations", calibrations.Calibrations, "calibration")
router.register("webhooks", notifications.Webhooks, "webhook")
router.register("deliveries", notifications.Deliveries, "delivery")

app_name = "api"
urlpatterns = [
    *router.urls,
    *capacity.urlpatterns,
    path("catalog/import/", catalog_files.CatalogImports.as_view(), name="catalog-import"),
    path("catalog/export/", catalog_files.CatalogExports.as_view(), name="catalog-export"),
    path("model-imports/", model_imports.ModelImports.as_view()),
    re_path(f"^clusters/(?P<key>{KEY_PATTERN})/runs/$", calibrations.ClusterRuns.as_view()),
    re_path(f"^clusters/(?P<key>{KEY_PATTERN})/calibrations/$", calibrations.ClusterCalibrations.as_view()),
    re_path(f"^sweeps/(?P<id>{ID_PATTERN})/points/$", sweeps.Points.as_view(), name="sweep-points"),
    path("estimates/", plans.Estimates.as_view()),
    path("reports/plans/", reports.PlansReport.as_view(), name="plans-report"),
    path("reports/comparison/", reports.ComparisonReport.as_view(), name="comparison-report"),
    path("schema/", SpectacularJSONAPIView.as_view(authentication_classes=[]), name="schema"),
    path("spec-schema/", spec_schema.published, name="spec-schema"),
    path("docs/", TemplateView.as_view(template_name="api/docs.html"), name="docs"),
    path("", RedirectView.as_view(pattern_name="api:docs")),
    re_path("", unknown_route),
]
