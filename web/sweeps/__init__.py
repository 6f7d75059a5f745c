"""The sweeps pages."""

from django.urls import path

from web.sweeps import views

urlpatterns = [
    path("sweeps/", views.sweep_list, name="sweeps"),
    path("sweeps/new/", views.new_sweep, name="new-sweep"),
    path("sweeps/new/preview/", views.preview, name="preview-sweep"),
    path("sweeps/rerun/", views.rerun, name="rerun-sweeps"),
    path("sweeps/<int:sweep_id>/", views.sweep_detail, name="sweep"),
    path("sweeps/<int:sweep_id>/progress/", views.progress, name="sweep-progress"),
    path("sweeps/<int:sweep_id>/cancel/", views.cancel, name="cancel-sweep"),
    path("sweeps/<int:sweep_id>/delete/", views.delete, name="delete-sweep"),
    path("sweeps/<int:sweep_id>/save/", views.save, name="save-point"),
]
