"""Reads measured runs from a file, and detects its format from its content."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from costmodel.catalog import Catalog
from costmodel.core.errors import SpecError
from planner.calibrations.readers import nccl, steps, vllm
from planner.calibrations.readers.drafts import FILE, MAX_FILE_BYTES, MAX_FILE_RUNS, TOO_MANY_RUNS, Reading, RunSettings
from planner.files.documents import read_json
from planner.files.text import decode
from planner.files.workbooks import OLD_EXCEL_MARK, ZIP_MARK

_JSON = re.compile(r'\{\s*["}]|\[\s*[{\]]')
_NEXT_OBJECT = re.compile(r"(?<=\})[ \t]*[\r\n]\s*(?=\{)")


def read_runs(data: bytes, settings: RunSettings, catalog: Catalog, cluster: str) -> Reading:
    """Raises `SpecError`: on `file` for a fault in it, and on a setting's name for one that must be given."""
    if len(data) > MAX_FILE_BYTES:
        raise SpecError.at(FILE, f"The file can be at most {MAX_FILE_BYTES:,} bytes. Send a part of it.")
    given = settings.given()
    text = "" if data.startswith((ZIP_MARK, OLD_EXCEL_MARK)) else decode(data)
    if _JSON.match(text.lstrip()):
        reading = _read_objects(text, given, catalog)
    elif nccl.is_nccl_output(text):
        reading = nccl.read_nccl(text, given, catalog.clusters[cluster].gpus_per_node)
    else:
        reading = steps.read_steps_table(data, given)
    if not reading.drafts:
        raise SpecError.at(FILE, "The file holds no measured run.")
    if unused := [name for name in given if name not in _settings_of(reading)]:
        reading.warn(f"These settings do not apply to this file: {', '.join(unused)}.")
    return reading


def _settings_of(reading: Reading) -> Collection[str]:
    by_kind = {"training": steps.SETTINGS, "inference": vllm.SETTINGS, "collective": nccl.SETTINGS}
    return {name for draft in reading.drafts for name in by_kind[draft.spec["kind"]]}


def _read_objects(text: str, given: Mapping[str, Any], catalog: Catalog) -> Reading:
    reading, documents = Reading(), _objects(text)
    for number, document in enumerate(documents, start=1):
        where = f"Object {number:,}" if len(documents) > 1 else "The file"
        if not isinstance(document, dict):
            raise SpecError.at(FILE, f"{where} is not a set of keys and values between braces.")
        if vllm.is_vllm_result(document):
            vllm.add_vllm_result(reading, where, document, given, catalog)
        else:
            steps.add_steps_object(reading, where, document, given)
    return reading


def _objects(text: str) -> list[Any]:
    """One object, a list of them, or one after another as in JSON Lines."""
    documents: list[Any] = []
    for part in _NEXT_OBJECT.split(text, maxsplit=MAX_FILE_RUNS):
        try:
            found = read_json(part) if len(documents) < MAX_FILE_RUNS else None
        except SpecError as error:
            place = f"Object {len(documents) + 1:,}: " if documents else ""
            raise SpecError.at(FILE, f"{place}{error}") from None
        documents += found if isinstance(found, list) else [found]
    if len(documents) > MAX_FILE_RUNS:
        raise SpecError.at(FILE, TOO_MANY_RUNS)
    return documents
