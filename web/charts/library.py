"""Vega, Vega-Lite and Vega-Embed as one script, from the copy inside vl-convert."""

import subprocess
import sys
from functools import cache
from importlib.metadata import version

from django.http import HttpRequest, HttpResponse
from django.views.decorators.cache import cache_control
from django.views.decorators.gzip import gzip_page
from django.views.decorators.http import require_safe

VERSION = version("vl-convert-python")
YEAR_S = 365 * 86400
_PRINT_BUNDLE = "import sys, vl_convert; sys.stdout.buffer.write(vl_convert.javascript_bundle().encode())"


@cache
def _bundle() -> bytes:
    """The JavaScript bundle.

    It is built in a subprocess, since vl-convert starts a JavaScript engine that never exits and does not survive a
    fork.
    """
    return subprocess.run([sys.executable, "-P", "-c", _PRINT_BUNDLE], capture_output=True, check=True).stdout


@require_safe
@gzip_page
@cache_control(public=True, max_age=YEAR_S, immutable=True)
def chart_library(request: HttpRequest) -> HttpResponse:
    return HttpResponse(_bundle(), content_type="text/javascript; charset=utf-8")
