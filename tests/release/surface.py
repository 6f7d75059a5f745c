"""Prints, as YAML, all that the Ridgeline in the current folder offers its users.

To record a release, run this in its checkout and commit the output. Earlier records are never rewritten.

    python tests/release/surface.py > tests/data/releases/VERSION.yaml

It uses only public entry points and imports nothing from the tests, so it can describe any version.
"""

import csv
import importlib
import inspect
import io
import os
import pkgutil
import re
import runpy
import sys
import tempfile
import tomllib
from contextlib import redirect_stdout, suppress
from itertools import product
from pathlib import Path
from unittest.mock import patch

import typer
import yaml
from django.core.exceptions import ImproperlyConfigured
from django.test import Client
from django.urls import get_resolver
from typer.testing import CliRunner

LEGEND = """\
# What a release offered. Written by tests/release/surface.py, and never edited.
# A type lists its alternatives. =x is a literal value, X[] a list, X{} a map, and a capitalised name one of `schemas`.
# In an address, * is a parameter. In an example's result, a field with ? was null.
"""
BACKUP = Path(__file__).resolve().parents[1] / "data" / "backups" / "1.jsonl.gz"
SERVING_SWEEP = {"scenario": 2, "vary": {"gpus": [8]}}
"""The backup has a sweep of training, whose columns differ."""
REPORTS = {
    "GET /api/v1/reports/comparison/": ["/api/v1/reports/comparison/?scenarios=1,2"],
    "GET /api/v1/reports/utilization/": [f"/api/v1/reports/utilization/?by={by}" for by in ("pool", "team", "fleet")],
    "GET /api/v1/sweeps/{id}/points/": ["/api/v1/sweeps/1/points/", "/api/v1/sweeps/2/points/"],
}
"""The addresses to read, where a report needs parameters or its columns depend on them. The ids are the backup's."""
SINGLE_SIGN_ON = {
    "RIDGELINE_OIDC_ISSUER": "http://127.0.0.1",
    "RIDGELINE_OIDC_CLIENT_ID": "id",
    "RIDGELINE_OIDC_CLIENT_SECRET": "secret",
}
"""Its other settings are read only when these are given."""


def describe(home):
    for name in [name for name in os.environ if name.startswith("RIDGELINE_")]:
        del os.environ[name]
    os.environ.update(SINGLE_SIGN_ON, RIDGELINE_HOME=home, DATABASE_URL="", REDIS_URL="", EMAIL_URL="")
    os.environ["DJANGO_SETTINGS_MODULE"] = "planner.settings"
    settings = environment_settings(home)
    scripts = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]["scripts"]
    app = pkgutil.resolve_name(scripts["ridgeline"])
    ridgeline(app, "restore", str(BACKUP))
    token = ridgeline(app, "token", "create", "ci").strip()
    client = Client(headers={"Host": "localhost", "Authorization": f"Bearer {token}"})
    api = OpenApi(read(client, "/api/v1/schema/").json())
    return {
        "settings": settings,
        "modules": modules(),
        "commands": dict(commands(typer.main.get_command(app), "ridgeline")) | calibration_commands(),
        "addresses": sorted(set(addresses(get_resolver().url_patterns))),
        "metrics": re.findall(r"^# TYPE (\w+)", read(client, "/metrics").text, re.MULTILINE),
        "report_columns": dict(report_columns(client, api.routes)),
        "routes": api.routes,
        "schemas": dict(sorted(api.schemas.items())),
    }


def ridgeline(app, *arguments):
    run = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert run.exit_code == 0, run.output
    return run.stdout


def read(client, address, **headers):
    response = client.get(address, headers=headers)
    assert response.status_code == 200, f"{address}: {response.text}"
    return response


def environment_settings(home):
    """The variables in the docs that take effect: given an odd value, each changes the settings or is refused."""
    docs = "".join(page.read_text(encoding="utf-8") for page in Path("docs").glob("*.md"))
    usual = settings_with({})
    assert settings_with({}) == usual, "The settings differ between loads, so every variable would seem to work."
    names = set(re.findall(r"`(RIDGELINE_\w+|[A-Z]+_URL)`", docs))
    return sorted(name for name in names if settings_with({name: f"{home}/odd"}) != usual)


def settings_with(variables):
    """Imports the settings afresh, and leaves no module of the planner imported. None if they refuse to load."""
    try:
        with patch.dict(os.environ, variables):
            settings = importlib.import_module("planner.settings")
        # An object's own repr may leave out a secret.
        return {
            name: repr(getattr(value, "__dict__", value)) for name, value in vars(settings).items() if name.isupper()
        }
    except ImproperlyConfigured:
        return None
    finally:
        for name in [name for name in sys.modules if name.partition(".")[0] == "planner"]:
            del sys.modules[name]


def modules():
    """What programs import, and what deployments name."""
    costmodel = importlib.import_module("costmodel")
    public = {"costmodel": costmodel.__all__, "planner.wsgi": ["application"], "planner.celery": ["app"]}
    found = {}
    for module, names in public.items():
        for name in names:
            value = getattr(importlib.import_module(module), name)
            parameters = inspect.signature(value).parameters.values() if inspect.isfunction(value) else ()
            found[f"{module}:{name}"] = {each.name: marked([], each.default is each.empty) for each in parameters}
    return found


def marked(alternatives, required):
    return " ".join(dict.fromkeys(["required"] * required + alternatives))


def commands(command, name):
    """Arguments go by their position, since users never type their names."""
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    found = {}
    for each in command.params:
        takes = ["switch"] if getattr(each, "is_flag", False) else ["value"]
        takes += ["value[]"] * (each.multiple or each.nargs == -1)
        spellings = [f"argument {arguments.index(each) + 1}"] if each in arguments else each.opts + each.secondary_opts
        found |= dict.fromkeys(spellings, marked(takes, each.required))
    yield name, found
    for word, subcommand in getattr(command, "commands", {}).items():
        yield from commands(subcommand, f"{name} {word}")


def calibration_commands():
    """From argparse's usage lines, where the commands are in braces and an optional flag is in brackets."""

    def usage(*arguments):
        argv = patch.object(sys, "argv", ["", *arguments, "--help"])
        with argv, redirect_stdout(io.StringIO()) as printed, suppress(SystemExit):
            runpy.run_module("costmodel.calibration", run_name="__main__")
        return printed.getvalue().partition("\n\n")[0]

    return {
        f"python -m costmodel.calibration {command}": {
            flag: marked([], not bracket) for bracket, flag in re.findall(r"(\[?)(--[\w-]+)", usage(command))
        }
        for command in re.search(r"\{(.*?)\}", usage())[1].split(",")
    }


def addresses(patterns, prefix="/"):
    """A parameter that is one of a few words gives an address for each. The API's own are under `routes`."""
    for each in patterns:
        regex = prefix + each.pattern.regex.pattern.removeprefix("^").removesuffix(r"\Z").removesuffix("$")
        if hasattr(each, "url_patterns"):
            yield from addresses(each.url_patterns, regex)
        elif prefix != "/api/v1/" or not hasattr(each.callback, "cls") or each.name == "schema":
            parts = re.split(r"\(\?P<\w+>(.*?)\)", regex)
            choices = [
                [part.replace("\\", "")] if place % 2 == 0 else part.split("|") if is_words(part) else ["*"]
                for place, part in enumerate(parts)
            ]
            # A script's address changes with its version, on purpose.
            yield from (address for address in map("".join, product(*choices)) if not address.endswith(".js"))


def is_words(regex):
    return re.fullmatch(r"[\w|-]+", regex)


def report_columns(client, routes):
    """The OpenAPI document leaves a report's rows open, so these come from the reports themselves."""
    client.post("/api/v1/sweeps/", SERVING_SWEEP, content_type="application/json")
    for route, parts in routes.items():
        if "200 text/csv" in parts and parts.get("200 application/json", "").endswith("[]"):
            for address in REPORTS.get(route, [route.removeprefix("GET ")]):
                table = read(client, address, Accept="text/csv").content.decode("utf-8-sig")
                yield address, next(csv.reader(io.StringIO(table)))


class OpenApi:
    """An OpenAPI document cut down to names, types, literal values and what is required."""

    def __init__(self, document):
        self.components, self.schemas = document["components"]["schemas"], {}
        self.routes = {
            f"{method.upper()} {path}": self.operation(operation)
            for path, operations in document["paths"].items()
            for method, operation in operations.items()
        }

    def operation(self, operation):
        name, body = operation["operationId"].title().replace("_", ""), operation.get("requestBody", {})
        parts = {
            f"{each['in']} {each['name']}": marked(self.types(each["schema"], name), each.get("required", False))
            for each in operation.get("parameters", [])
            if each["in"] != "path"
        }
        for media_type, content in body.get("content", {}).items():
            parts[f"body {media_type}"] = marked(self.types(content["schema"], name), body.get("required", False))
        for status, response in operation["responses"].items():
            if status not in ("414", "503"):  # Every route has these alike.
                for media_type, content in response.get("content", {"empty": {"schema": {}}}).items():
                    parts[f"{status} {media_type}"] = marked(self.types(content["schema"], name + status), False)
        return parts

    def types(self, schema, name):
        """A schema's alternatives. An object among them goes into `schemas`, under `name` unless it has its own."""
        if "$ref" in schema:
            name = schema["$ref"].rpartition("/")[2]
            return [name] if name in self.schemas else self.types(self.components[name], name)
        if options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
            return [each for option in options for each in self.types(option, name)]
        if "enum" in schema or "const" in schema:
            return [f"={value}".replace(" ", "%20") for value in schema.get("enum") or [schema["const"]]]
        if "properties" in schema:
            fields = self.schemas[name] = {}
            for field, inner in schema["properties"].items():
                fields[field] = marked(self.types(inner, f"{name}.{field}"), field in schema.get("required", ()))
            return [name]
        if "items" in schema:
            return [f"{each}[]" for each in self.types(schema["items"], name)]
        if isinstance(values := schema.get("additionalProperties"), dict) and values:
            return [f"{each}{{}}" for each in self.types(values, name)]
        kind = schema.get("type", "any")
        return kind if isinstance(kind, list) else [kind]


def examples():
    from costmodel import estimate

    specs = {path.name: yaml.safe_load(path.read_bytes()) for path in sorted(Path("examples").glob("*.yaml"))}
    return {name: {"spec": spec, "result": result_fields(estimate(spec))} for name, spec in specs.items()}


def result_fields(result):
    """The keys of each object in a result, by the object's path. A list's items are taken together."""
    filled = {}

    def visit(value, path):
        if isinstance(value, dict):
            keys = filled.setdefault(path, {})
            for key, inner in value.items():
                keys[key] = keys.get(key, False) or inner is not None
                visit(inner, f"{path}.{key}")
        elif isinstance(value, list):
            for item in value:
                visit(item, f"{path}[]")

    visit(result, "result")
    return {path: [key if has_value else f"{key}?" for key, has_value in keys.items()] for path, keys in filled.items()}


def as_yaml(surface):
    """Lists flow within a line. The rest has a line a field, so that it can be searched."""

    class Dumper(yaml.SafeDumper):
        def represent_sequence(self, tag, sequence, flow_style=None):
            return super().represent_sequence(tag, sequence, flow_style=True)

    return yaml.dump(surface, Dumper=Dumper, sort_keys=False, width=116)


if __name__ == "__main__":
    sys.path[0] = str(Path.cwd())
    with tempfile.TemporaryDirectory() as home:
        surface = describe(home)
    print(LEGEND + as_yaml(surface if "--no-examples" in sys.argv else surface | {"examples": examples()}), end="")
