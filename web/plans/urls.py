from django.urls import path

from web.plans import views

urlpatterns = [
    path("scenarios/<int:scenario_id>/", views.newest_plan, name="scenario"),
    path("scenarios/<int:scenario_id>/rerun/", views.rerun_scenario, name="rerun-scenario"),
    path("plans/<int:plan_id>/", views.plan_detail, name="plan"),
    path("plans/<int:plan_id>/progress/", views.plan_progress, name="plan-progress"),
    path("plans/<int:plan_id>/neighbours/", views.plan_neighbours, name="plan-neighbours"),
    path("plans/<int:plan_id>/cancel/", views.cancel_plan, name="cancel-plan"),
]
