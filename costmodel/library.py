"""`costmodel.estimate`, and the result that it returns."""

import warnings
from collections.abc import Mapping
from os import PathLike
from typing import Any

from yaml.representer import Representer, SafeRepresenter

from costmodel.catalog import Catalog
from costmodel.catalog.builtin import builtin_catalog
from costmodel.kinds import prepare


class Estimate(dict[str, Any]):
    """A result, which a notebook shows as the readable report. Copied, pickled or dumped, it is a plain dict."""

    # The report needs these for the targets and for what to book.
    _spec: Mapping[str, Any] | None = None
    _catalog: Catalog | None = None

    def _repr_html_(self) -> str:
        from costmodel.from_planner import report_html

        return report_html(self, self._spec, self._catalog)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


# PyYAML chooses how to write a value by its exact class.
SafeRepresenter.add_multi_representer(Estimate, SafeRepresenter.represent_dict)
Representer.add_multi_representer(Estimate, Representer.represent_dict)


def estimate(spec: Mapping[str, Any], catalog: str | PathLike[str] | Mapping[str, Any] | None = None) -> dict[str, Any]:
    """The result for one spec. Raises `SpecError` for bad input.

    `catalog` is the path of a catalog file, or its contents, whose entries are laid over the built-in ones.
    """
    entries = builtin_catalog()
    if catalog is not None:
        from costmodel.from_planner import with_own_entries

        entries, doubts = with_own_entries(entries, catalog)
        for doubt in doubts:
            warnings.warn(doubt, stacklevel=2)
    result = Estimate(prepare(spec, entries).run())
    result._spec, result._catalog = dict(spec), entries
    return result
