from django.urls import path, register_converter
from django.urls.converters import StringConverter

from web.editor import views
from web.editor.tabs import FORMS


class Tab(StringConverter):
    regex = "|".join(FORMS)


register_converter(Tab, "editor_tab")

urlpatterns = [
    path("scenarios/new/", views.start_scenario, name="start-scenario"),
    path("scenarios/new/<editor_tab:tab>/", views.new_scenario, name="new-scenario"),
    path("scenarios/estimate/<editor_tab:tab>/", views.live_estimate, name="live-estimate"),
    path("scenarios/<int:scenario_id>/edit/", views.edit_scenario, name="edit-scenario"),
    path("scenarios/<int:scenario_id>/edit/<editor_tab:tab>/", views.edit_scenario, name="edit-scenario"),
    path("plans/<int:plan_id>/copy/", views.copy_plan, name="copy-plan"),
]
