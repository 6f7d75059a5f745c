"""The routes that Django knows, each written as its path with `*` for a parameter."""

import re

from django.contrib.admindocs.views import simplify_regex
from django.urls import get_resolver

from api.problems import unknown_route
from web.charts.library import VERSION


def discover(patterns=None, prefix=""):
    """Each route, with its view."""
    for each in patterns or get_resolver().url_patterns:
        pattern = prefix + str(each.pattern)
        if hasattr(each, "url_patterns"):
            yield from discover(each.url_patterns, pattern)
        elif each.callback is not unknown_route:
            yield re.sub("<.*?>", "*", simplify_regex(pattern)).replace(VERSION, "*"), each.callback


def methods_of(view):
    if not hasattr(view, "cls"):
        return ["GET", "POST"]
    offered = getattr(view, "actions", None) or dir(view.cls)
    return [method.upper() for method in ("get", "post", "put", "patch", "delete") if method in offered]


def path_of(route, parameters):
    path = route.replace("vega-*", f"vega-{VERSION}")
    while star := re.search(r"([\w-]+)/\*", path):
        path = path.replace(star[0], f"{star[1]}/{parameters[star[1]]}", 1)
    return path
