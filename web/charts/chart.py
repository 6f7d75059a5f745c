"""An Altair chart, with its text alternative and its table."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import altair as alt
from altair.utils.schemapi import disable_debug_mode

from planner.presentation.summary import Section
from web.charts.theme import THEME

# Altair would check every part against Vega-Lite's schema as it is built, which takes longer than the plan does.
disable_debug_mode()
alt.data_transformers.disable_max_rows()


@dataclass(frozen=True)
class Chart:
    """A chart for `{% chart %}` to draw. Users' text belongs in the data, never in a field's name or an expression."""

    title: str
    description: str
    """What it shows, in a sentence. It is the caption and the text alternative."""
    drawing: alt.TopLevelMixin
    table: Section | None = None
    """The same figures as a table, collapsed beneath the chart."""
    height: int = 240
    """The height in pixels, axes included, unless the drawing has a height of its own."""

    def spec(self) -> dict[str, Any]:
        spec = self.drawing.to_dict(validate=False) | {"config": THEME}
        if "mark" not in spec and "layer" not in spec:
            return spec  # Vega-Lite cannot fit facets or concatenations to a width. They scroll.
        fitted = {"type": "fit-x" if "height" in spec else "fit", "contains": "padding"}
        return {"width": "container", "height": self.height, "autosize": fitted} | spec


def rows(values: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Data for `alt.Chart`. Give each field's type in the encoding, as in `days:Q`."""
    return {"values": [dict(row) for row in values]}
