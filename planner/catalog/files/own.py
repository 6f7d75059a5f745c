"""A user's own catalog, laid over another as an import would, for planning with no server."""

import json
from collections.abc import Mapping
from os import PathLike
from typing import Any

from costmodel.catalog import Catalog
from costmodel.core.errors import SpecError, quoted
from planner.catalog.files.contents import FIELD, MAX_CATALOG_BYTES, ImportOptions
from planner.catalog.files.reading import is_price_list, overlay, read_catalog
from planner.files.paths import open_to_read

Source = str | PathLike[str] | Mapping[str, Any]


def laid_over(base: Catalog, source: Source) -> tuple[Catalog, list[str]]:
    """The catalog with the entries of a file or a document, and the warnings that an import of it would give."""
    data = _data(source)
    try:
        if is_price_list(data):
            advice = "Take it in with ridgeline catalog import --provider, and use the file from catalog export."
            raise SpecError.at("", f"A SkyPilot file does not name its cloud. {advice}")
        contents = read_catalog(data, ImportOptions(), base.accelerators)
        found = overlay(contents, base)
    except SpecError as error:
        raise error.renamed({FIELD: "", "table": ""}) from None
    return base | found.incoming, found.warnings + ([] if contents.drafts else ["The catalog holds no entries."])


def _data(source: Source) -> bytes:
    if isinstance(source, Mapping):
        return json.dumps(dict(source), default=str, skipkeys=True).encode()
    if not isinstance(source, str | PathLike):
        raise SpecError.at("", f"Give the path of a catalog file, or its contents as a dict, not {quoted(source)}.")
    with open_to_read(source) as file:
        return file.read(MAX_CATALOG_BYTES + 1)
