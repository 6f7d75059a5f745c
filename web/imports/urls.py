from django.urls import path, re_path

from web.account.urls import KEY
from web.imports import calibrations, catalogs, model_configs, runs

urlpatterns = [
    path("import/model/", model_configs.model_import, name="import-model"),
    path("import/catalog/", catalogs.catalog_import, name="import-catalog"),
    path("export/catalog/", catalogs.catalog_export, name="export-catalog"),
    path("calibration/", calibrations.cluster_list, name="calibrations"),
    re_path(f"^calibration/{KEY}/$", calibrations.calibration, name="calibration"),
    re_path(f"^calibration/{KEY}/runs/$", runs.runs_import, name="import-runs"),
    re_path(f"^calibration/{KEY}/runs/remove/$", runs.runs_removal, name="remove-runs"),
    re_path(f"^calibration/{KEY}/fit/$", calibrations.fit, name="fit-calibration"),
    path("fits/<int:calibration_id>/progress/", calibrations.progress, name="fit-progress"),
    path("fits/<int:calibration_id>/on/", calibrations.switch, {"on": True}, name="calibration-on"),
    path("fits/<int:calibration_id>/off/", calibrations.switch, {"on": False}, name="calibration-off"),
    path("fits/<int:calibration_id>/cancel/", calibrations.cancel_fit, name="cancel-fit"),
]
