"""Django's settings for signing in: passwords, their throttle, and single sign-on."""

from datetime import timedelta

from planner.accounts.provider import configured_provider

AUTH_USER_MODEL = "accounts.User"
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 12}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "planner.accounts.credentials.RevokeLinksOnPasswordChange"},
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "sign-in"
LOGIN_REDIRECT_URL = "scenarios"

# By default, axes locks a whole address, and for ever.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_RESET_ON_SUCCESS = True
AXES_USERNAME_CALLABLE = "planner.accounts.throttle.attempted_name"
AXES_CLIENT_IP_CALLABLE = "planner.accounts.throttle.client_address"
AXES_LOCKOUT_CALLABLE = "web.account.sign_in.locked_out"
AXES_SENSITIVE_PARAMETERS = ["username"]  # People type their password there. The log keeps the address.
AXES_DISABLE_ACCESS_LOG = True
AXES_ENABLE_ADMIN = False

SIGN_ON = configured_provider()
SOCIALACCOUNT_ADAPTER = "web.account.sign_on.Adapter"
