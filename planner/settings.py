"""Django's settings. All that differs between installations comes from the environment."""

from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured
from environ import Env

from planner.accounts.settings import *  # noqa: F403
from planner.core.environment import switch, text, whole
from planner.core.home import open_home, production_secret_key, stored_secret_key

PUBLIC_URL = text("RIDGELINE_URL").rstrip("/").lower()
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]"]
if PUBLIC_URL:
    _public = urlsplit(PUBLIC_URL)
    if _public.scheme not in ("http", "https") or not _public.hostname or _public.path:
        raise ImproperlyConfigured("RIDGELINE_URL: Give a scheme and a host, like https://ridgeline.example.com.")
    ALLOWED_HOSTS.append(_public.hostname)
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]

HOME = open_home(text("RIDGELINE_HOME", ".ridgeline"))
DEBUG = switch("RIDGELINE_DEBUG", False)
PRODUCTION = PUBLIC_URL.startswith("https://")
PROXIES = whole("RIDGELINE_PROXIES", 1 if PRODUCTION else 0, least=0)
if PRODUCTION:
    if DEBUG:
        raise ImproperlyConfigured("RIDGELINE_DEBUG: Its pages show secrets, so unset it when RIDGELINE_URL is https.")
    SECRET_KEY = production_secret_key(text("RIDGELINE_SECRET_KEY"))
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT, SECURE_SSL_HOST = True, _public.netloc
    SECURE_REDIRECT_EXEMPT = ["^metrics$"]  # Prometheus scrapes a container's own address. See api/probes.py.
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
else:
    SECRET_KEY = text("RIDGELINE_SECRET_KEY") or stored_secret_key(HOME)


def _database(url: str) -> dict[str, Any]:
    if not url:
        # Without WAL, IMMEDIATE and a timeout, three contended transactions in four fail with "database is locked".
        options = {"init_command": "PRAGMA journal_mode=WAL;", "transaction_mode": "IMMEDIATE", "timeout": 20}
        return {"ENGINE": "django.db.backends.sqlite3", "NAME": HOME / "ridgeline.sqlite3", "OPTIONS": options}
    if not url.startswith(("postgres://", "postgresql://")):
        raise ImproperlyConfigured("DATABASE_URL: Give postgresql://USER:PASSWORD@HOST/NAME, or unset it for SQLite.")
    config: dict[str, Any] = Env.db_url_config(url)
    return config | {"OPTIONS": {"connect_timeout": 5, **config.get("OPTIONS", {})}}


DATABASES = {"default": _database(text("DATABASE_URL")) | {"CONN_MAX_AGE": 600, "CONN_HEALTH_CHECKS": True}}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

REDIS_URL = text("REDIS_URL")
if REDIS_URL and not REDIS_URL.startswith(("redis://", "rediss://")):
    raise ImproperlyConfigured("REDIS_URL: Give redis://HOST:PORT/0, or unset it to run jobs without Redis.")

EMAIL_URL = text("EMAIL_URL")
if EMAIL_URL:
    if not EMAIL_URL.startswith(("smtp://", "smtp+tls://", "smtp+ssl://")):
        raise ImproperlyConfigured("EMAIL_URL: Give smtp+tls://USER:PASSWORD@HOST:587, or unset it to send no mail.")
    vars().update(Env.email_url_config(EMAIL_URL))
EMAIL_TIMEOUT = 10
DEFAULT_FROM_EMAIL = text("RIDGELINE_MAIL_FROM") or f"ridgeline@{ALLOWED_HOSTS[-1] if PUBLIC_URL else 'localhost'}"
ALLOW_PRIVATE_WEBHOOKS = switch("RIDGELINE_ALLOW_PRIVATE_WEBHOOKS", False)
DELIVERY_LEASE_S = 45.0

JOB_HANDLERS = {
    "plan": "planner.scenarios.plans.compute_plan",
    "replay": "planner.scenarios.replays.compute_replay",
    "sweep": "planner.sweeps.chunks.compute_chunk",
    "calibration": "planner.calibrations.fitting.compute_calibration",
    "import": "planner.capacity.imports.jobs.compute_import",
    "mail": "planner.capacity.announcements.announce_queued_mail",
    "reminders": "planner.capacity.reminders.find_reminders",
    "scaling": "planner.capacity.workload.scaling.fill_in_scaling",
    "prometheus": "planner.capacity.prometheus.importing.import_due_hours",
    "outbox": "planner.notifications.outbox.prune_outbox",
}
PERIODIC_JOBS = {"reminders": 60.0, "prometheus": 30.0, "outbox": 24 * 3600.0}
"""The seconds from the end of each run to the next."""
JOB_LEASE_S = 15.0
JOB_REPUBLISH_S = 30.0
JOB_MAX_ATTEMPTS = 3
JOB_TIME_LIMIT_S = whole("RIDGELINE_JOB_TIME_LIMIT_S", 1800)
READS_PER_MINUTE = whole("RIDGELINE_READS_PER_MINUTE", 30_000)
WRITES_PER_MINUTE = whole("RIDGELINE_WRITES_PER_MINUTE", 3000)
REPORT_MAX_ROWS = 10_000
DATA_UPLOAD_MAX_MEMORY_SIZE = 2**20

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "allauth",
    "allauth.account",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
    "axes",
    "django_htmx",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "hardware_catalog",
    "planner.accounts",
    "planner.calibrations",
    "planner.capacity",
    "planner.jobs",
    "planner.model_configs",
    "planner.notifications",
    "planner.scenarios",
    "planner.sweeps",
    "planner.uploads",
    "api",
    "web",
]
MIDDLEWARE = [
    "planner.core.logs.log_requests",
    "api.probes.health_check_middleware",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "web.middleware.content_security_policy",
    "api.middleware.require_content_length",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "web.slots.limit_slow_work",
    "api.idempotency.idempotent_posts",
    "django.contrib.messages.middleware.MessageMiddleware",
    "web.imports.limits.refuse_huge_uploads",
    "django_htmx.middleware.HtmxMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "axes.middleware.AxesMiddleware",
]
ROOT_URLCONF = "planner.urls"
WSGI_APPLICATION = "planner.wsgi.application"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

# Static files are served from the installed packages, so there is nothing to collect.
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True

CSRF_FAILURE_VIEW = "web.errors.csrf_failure"

TIME_ZONE = "UTC"
USE_I18N = False

LOGGING_CONFIG = "planner.core.logs.configure_logging"
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": "planner.core.logs.json_formatter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        "django.security.DisallowedHost": {"level": "CRITICAL"},
        "ridgeline.requests": {"level": "INFO" if switch("RIDGELINE_LOG_REQUESTS", PRODUCTION) else "WARNING"},
    },
}

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "api.authentication.TokenAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated", "api.authentication.TokenMayWrite"],
    "DEFAULT_THROTTLE_CLASSES": ["api.throttling.PerMinute"],
    "DEFAULT_PARSER_CLASSES": ["api.parsing.StrictJSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "api.parsing.AlwaysJSON",
    "DEFAULT_FILTER_BACKENDS": ["django_filters.rest_framework.DjangoFilterBackend"],
    "DEFAULT_PAGINATION_CLASS": "api.pagination.Pagination",
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "DEFAULT_METADATA_CLASS": None,
    "EXCEPTION_HANDLER": "api.problems.handle_exception",
    "URL_FORMAT_OVERRIDE": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Ridgeline",
    "DESCRIPTION": "Plan the GPUs, time and cost of training and serving language models.",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "SERVE_INCLUDE_SCHEMA": False,
    "POSTPROCESSING_HOOKS": ["api.schema.add_documents", "api.schema.add_problems"],
}
