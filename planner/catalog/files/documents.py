"""Reads catalog entries from JSON or YAML: lists of entries under their tables' names, a bare list, or one entry."""

import re
from functools import partial
from typing import Any

from costmodel.core.documents import folded_keys
from costmodel.core.errors import SpecError, quoted, suggestion
from planner.catalog.files.contents import DOCUMENTS, FIELD, NOT_READ, SCHEMA_VERSION, Contents, Draft, table_with
from planner.files.documents import read_document, strip_code_fence
from planner.files.text import decode
from planner.files.times import default_date_order, time_readings

MAX_DOCUMENT_BYTES = 5_000_000

_SNIFFED_BYTES = 65_536
_TOP_KEYS = ("schema_version", *DOCUMENTS)
_STARTS_AS_JSON = re.compile(r"\s*+(?:\{|\[\s*+[{\]])")
_STARTS_AS_YAML = re.compile(r"""(?:\s*+#.*+)*+\s*+(?:---\s|-\s|["']?\w++["']? *+:)""")
_YAML_ENTRY = re.compile(r"""(?im)^(?: *+-\s++\{?+ *+["']?\w++["']? *+:|(?:key|schema_version) *+:|\w++: *+\[)""")


def is_document(data: bytes) -> bool:
    """A table's title, such as "Prices: March", may start as YAML does, so an entry must follow too."""
    start = (
        strip_code_fence(decode(data[:_SNIFFED_BYTES])).replace("\r", "\n").replace("\t", " ").replace("\u00a0", " ")
    )
    return bool(_STARTS_AS_JSON.match(start) or (_STARTS_AS_YAML.match(start) and _YAML_ENTRY.search(start)))


def read_entries(data: bytes, table: str | None) -> Contents:
    if len(data) > MAX_DOCUMENT_BYTES:
        raise SpecError.at(FIELD, f"JSON or YAML can be at most {MAX_DOCUMENT_BYTES:,} bytes. Send it as CSV.")
    try:
        document = read_document(decode(data))
        if isinstance(document, dict) and "key" in folded_keys(document):
            document = [document]
        lists = {table or "": document} if isinstance(document, list) else _lists(document)
        return Contents([draft for name, entries in lists.items() for draft in _drafts(name, entries)])
    except SpecError as error:
        raise SpecError([{**each, "field": each["field"] or FIELD} for each in error.errors]) from None


def _lists(document: Any) -> dict[str, Any]:
    if not isinstance(document, dict):
        raise SpecError.at("", f"Give lists of entries under {', '.join(DOCUMENTS)}.")
    lists = folded_keys(document)
    for name in lists:
        if name not in _TOP_KEYS:
            raise SpecError.at(quoted(name).strip("'"), f"Unknown key. {suggestion(name, _TOP_KEYS)}")
    if lists.pop("schema_version", None) not in (None, SCHEMA_VERSION, str(SCHEMA_VERSION)):
        raise SpecError.at("schema_version", f"This release reads version {SCHEMA_VERSION}. Upgrade Ridgeline.")
    return {name: entries for name, entries in lists.items() if entries is not None}


def _drafts(table: str, entries: Any) -> list[Draft]:
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise SpecError.at(table, "Give a list of entries, each a set of keys and values.")
    rows = [{name: value for name, value in folded_keys(each).items() if name not in NOT_READ} for each in entries]
    if rows:
        table = table or table_with(name for row in rows for name in row)
    drafts = [Draft(table, row, partial(_place, table, number)) for number, row in enumerate(rows, start=1)]
    for draft in drafts:
        if draft.values.get("as_of") is not None:
            draft.values["as_of"] = _date(draft)
    return drafts


def _place(table: str, number: int, name: str) -> str:
    return f"Entry {number:,} of {table}, {name}"


def _date(draft: Draft) -> Any:
    text = str(draft.values["as_of"])
    days = {order: time.date() for order, time in time_readings(text).items()}
    if len(set(days.values())) == 1:
        return next(iter(days.values()))
    if (order := default_date_order(text)) in days:
        return days[order or ""]
    cause = "Either the day or the month could come first." if days else "This is not a date."
    raise SpecError.at("", f"{draft.place('as_of')} ({quoted(text)}): {cause} Write it like 2026-03-04.")
