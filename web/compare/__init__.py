"""The compare page."""

from django.urls import path

from web.compare import views

urlpatterns = [
    path("compare/", views.comparison, name="compare"),
    path("compare/rerun/", views.rerun, name="rerun-compared"),
]
