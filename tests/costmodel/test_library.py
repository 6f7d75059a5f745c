"""What `costmodel.estimate` returns, and what it loads."""

import copy
import json
import pickle
import pprint
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
import yaml

import costmodel
from costmodel.catalog.builtin import builtin_catalog
from costmodel.kinds import prepare
from planner.presentation.kinds import summarise
from tests.costmodel.specs import SERVING

ROOT = Path(__file__).parents[2]


def shown(result):
    return ElementTree.fromstring(result._repr_html_().replace("<details open>", "<details>"))


@pytest.fixture(scope="module")
def result():
    return costmodel.estimate(SERVING)


def test_a_result_is_a_dict_for_every_use(result):
    plain = dict(prepare(SERVING, builtin_catalog()).run())
    assert isinstance(result, dict)
    assert result == plain
    for write in (repr, str, json.dumps, pprint.pformat, yaml.safe_dump, yaml.dump):
        assert write(result) == write(plain)
    for copied in (copy.copy(result), copy.deepcopy(result), result.copy(), pickle.loads(pickle.dumps(result))):
        assert (type(copied), copied) == (dict, plain)
    for table in (pd.DataFrame, pd.json_normalize):
        assert table([result]).equals(table([plain]))


def test_a_notebook_shows_the_whole_report(result):
    summary, text = summarise(result, SERVING), "".join(shown(result).itertext())
    assert text.startswith(summary.answer)
    cells = [cell for section in summary.sections for row in section.rows for cell in row.cells]
    for part in (*(figure.value for figure in summary.figures), *cells, *summary.assumptions, summary.command):
        assert part in text


def test_a_name_stays_text_in_a_notebook():
    sheet = {"name": "<img src=x>", "memory_gb": 1, "memory_bandwidth_gb_s": 1, "bf16_tflops": 1}
    page = shown(costmodel.estimate({"kind": "matmul", "hardware": {"accelerator": sheet}, "m": 1, "n": 1, "k": 1}))
    assert "<img src=x>" in page.find("p/strong").text


def test_the_planner_is_loaded_only_for_a_report_or_a_catalog_and_django_never():
    program = f"""
import sys, costmodel
def loaded(): print(sorted({{"planner", "django", "pandas"}} & set(sys.modules)))
result = costmodel.estimate({SERVING}); loaded()
result._repr_html_(); loaded()
costmodel.estimate({SERVING}, catalog="examples/catalog/ours.yaml"); loaded()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True, text=True, cwd=ROOT)
    assert done.stdout.splitlines() == ["[]", "['planner']", "['pandas', 'planner']"]
