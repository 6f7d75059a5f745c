from django.contrib.auth.views import LoginView, LogoutView
from django.urls import include, path

from web.account import profile, sign_in
from web.charts import library

urlpatterns = [
    path("sign-in/", LoginView.as_view(template_name="web/sign_in.html"), name="sign-in"),
    path("sign-in/<slug:secret>/", sign_in.sign_in_by_link, name="sign-in-link"),
    path("sign-out/", LogoutView.as_view(), name="sign-out"),
    path("password/", profile.password, name="password"),
    path(f"charts/vega-{library.VERSION}.js", library.chart_library, name="chart-library"),
    path("", include("web.library")),
    path("", include("web.editor.urls")),
    path("", include("web.plans.urls")),
    path("", include("web.explore.urls")),
    path("", include("web.compare")),
    path("", include("web.sweeps")),
    path("", include("web.capacity.urls")),
    path("", include("web.account.urls")),
    path("", include("web.imports.urls")),
]
