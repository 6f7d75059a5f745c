import json
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator
from typer.testing import CliRunner

from costmodel import SpecError
from costmodel.catalog.builtin import builtin_catalog
from costmodel.kinds import prepare
from planner.cli import app
from tests.costmodel.specs import SERVING, TRAINING

ROOT = Path(__file__).parents[2]
PUBLISHED = ROOT / "docs" / "spec.schema.json"
SCHEMA = json.loads(PUBLISHED.read_bytes())
VALIDATOR = Draft7Validator(SCHEMA)


def project(spec, **stage):
    return {"kind": "project", "stages": [{"name": 1, "spec": TRAINING}, {"name": "b", "spec": spec, **stage}]}


def test_the_published_schema_is_current_and_valid(client):
    printed = CliRunner().invoke(app, ["schema"]).stdout
    assert printed == PUBLISHED.read_text(encoding="utf-8"), "Run make schema."
    assert client.get("/api/v1/spec-schema/").text == printed
    Draft7Validator.check_schema(SCHEMA)


@pytest.mark.parametrize("example", sorted((ROOT / "examples").glob("*.yaml")), ids=lambda path: path.stem)
def test_every_example_names_the_schema_and_meets_it(example):
    text = example.read_text(encoding="utf-8")
    assert text.startswith("# yaml-language-server: $schema=../docs/spec.schema.json\n")
    VALIDATOR.validate(yaml.safe_load(text))


@pytest.mark.parametrize(
    "spec",
    [
        TRAINING | {"tokens": 1.5e13, "budget_usd": "$5M", "deadline_days": "6 weeks", "assumed_mfu": "40%"},
        TRAINING | {"kind": "Training", "precision": "BF16", "stack": "torchtitan", "layout": None, "method": None},
        TRAINING | {"model": "Llama 3.1 70B", "hardware": {"accelerator": "H100", "usd_per_gpu_hour": "$2.50"}},
        TRAINING | {"model": {"params": "70B"}, "recipe": {"offload": "optimizer"}, "stack": {"name": "deepspeed"}},
        SERVING | {"kind": "serving", "precision": "fp8", "stack": "vLLM", "speculative": {"drafter": "eagle"}},
        SERVING | {"precision": {"kv": "fp8"}, "slo": {"ttft_ms": "2 s"}, "compare_hardware": ["b200"]},
        project(SERVING | {"kind": "serving"}, after=1, days="2 weeks"),
    ],
    ids=range(7),
)
def test_it_takes_what_the_parser_takes(spec):
    prepare(spec, builtin_catalog())
    VALIDATOR.validate(spec)


@pytest.mark.parametrize(
    "spec",
    [
        TRAINING | {"seqlen": 8192},
        TRAINING | {"layout": {"microbatch": 1}},
        TRAINING | {"input_tokens": 100},
        TRAINING | {"kind": "trainning"},
        TRAINING | {"gpus": 0},
        TRAINING | {"gpus": "many"},
        TRAINING | {"model": None},
        SERVING | {"precision": "fp9"},
        SERVING | {"stack": "megatron"},
        project(TRAINING | {"seqlen": 8192}),
        project({"kind": "chain", "dims": [1, 2, 3]}),
    ],
    ids=range(11),
)
def test_it_refuses_what_the_parser_refuses(spec):
    with pytest.raises(SpecError):
        prepare(spec, builtin_catalog())
    assert not VALIDATOR.is_valid(spec)


def test_an_editor_is_given_descriptions_and_the_catalogs_names():
    definitions = SCHEMA["definitions"]
    assert "6 weeks" in definitions["TrainingSpec"]["properties"]["deadline_days"]["description"]
    assert {"h100-sxm", "dgx-h100"} <= set(definitions["HardwareName"]["examples"])
