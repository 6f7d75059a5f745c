"""The real settings, kept away from any real installation. TEST_DATABASE_URL runs the tests on PostgreSQL."""

import atexit
import os
import shutil
import tempfile

_home = tempfile.mkdtemp(prefix="ridgeline-tests-")
atexit.register(shutil.rmtree, _home, ignore_errors=True)
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Idle ones spin, in every process that a test starts.
os.environ.update(
    RIDGELINE_HOME=_home, RIDGELINE_URL="", REDIS_URL="", DATABASE_URL=os.environ.get("TEST_DATABASE_URL", "")
)
for _name in [name for name in os.environ if name.startswith("RIDGELINE_OIDC_")]:
    del os.environ[_name]
os.environ["HF_HUB_OFFLINE"] = "1"

from planner.settings import *  # noqa: E402, F403
from planner.settings import DATABASES  # noqa: E402

WHITENOISE_AUTOREFRESH = True  # Or each new test client would index every static file.
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
if not os.environ["DATABASE_URL"]:
    # Django's default is in memory, which locks differently from the file that users have.
    DATABASES["default"]["TEST"] = {"NAME": f"{_home}/test.sqlite3"}
