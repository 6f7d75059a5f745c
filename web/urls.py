from django.contrib.auth.views import LoginView, LogoutView
from django.urls import include, path, re_path

from web import accounts, scenarios
from web.charts import library
from web.forms import FORMS

urlpatterns = [
    path("", scenarios.scenario_list, name="scenarios"),
    re_path(rf"^scenarios/new/(?P<tab>{'|'.join(FORMS)})/$", scenarios.new_scenario, name="new-scenario"),
    path("scenarios/<int:scenario_id>/", scenarios.newest_plan, name="scenario"),
    path("plans/<int:plan_id>/", scenarios.plan_detail, name="plan"),
    path("plans/<int:plan_id>/copy/", scenarios.copy_plan, name="copy-plan"),
    path("sign-in/", LoginView.as_view(template_name="web/sign_in.html"), name="sign-in"),
    path("sign-in/<slug:secret>/", accounts.sign_in_by_link, name="sign-in-link"),
    path("sign-out/", LogoutView.as_view(), name="sign-out"),
    path("password/", accounts.password, name="password"),
    path(f"charts/vega-{library.VERSION}.js", library.chart_library, name="chart-library"),
    path("", include("web.compare")),
    path("", include("web.sweeps")),
    path("", include("web.capacity.urls")),
    path("", include("web.account.urls")),
    path("", include("web.imports.urls")),
]
