"""The cost model's only reach up into the planner, which has the readers of files and the words for results.

It is imported only for `estimate(catalog=...)` and for showing a result in a notebook. Neither needs Django.
"""

from collections.abc import Mapping
from typing import Any

from costmodel.catalog import Catalog
from costmodel.core.errors import SpecError
from planner.presentation.kinds import summarise
from planner.presentation.notebook import as_html


def with_own_entries(base: Catalog, source: Any) -> tuple[Catalog, list[str]]:
    from planner.catalog.files.own import laid_over  # It loads pandas, which a report does without.

    try:
        return laid_over(base, source)
    except SpecError as error:
        raise error.under("catalog") from None


def report_html(result: Mapping[str, Any], spec: Mapping[str, Any] | None, catalog: Catalog | None) -> str:
    return as_html(summarise(result, spec, catalog))
