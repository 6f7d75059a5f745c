"""The Explore pages' forms. Each reads a spec from the query string, so that its address can be shared."""

from collections.abc import Callable
from typing import Any, ClassVar, get_args

from django import forms
from django.http import QueryDict

from costmodel.core.errors import SpecError
from costmodel.core.formats import Format
from costmodel.hardware.device import LIBRARY_TILES
from costmodel.kinds.precision import FloatFormat
from hardware_catalog.models import Accelerator
from planner.scenarios.plans import estimate
from web.form_errors import show_errors
from web.spec_forms.fields import choice, code, options_of, text
from web.typed_lists import split_edges, split_list


class SpecForm(forms.Form):
    kind: ClassVar[str]
    example: ClassVar[dict[str, str]] = {}
    """The default values of the fields that the query string leaves out."""
    lists: ClassVar[dict[str, Callable[..., list[str]]]] = {}
    """The fields that hold a list, and what splits each."""

    def __init__(self, query: QueryDict) -> None:
        super().__init__(self.example | query.dict())

    def spec(self) -> dict[str, Any]:
        given = {name: typed for name, typed in self.cleaned_data.items() if typed}
        lists = {
            name: split(given[name].strip("[]()"), field=name) for name, split in self.lists.items() if name in given
        }
        return {"kind": self.kind, **given, **lists}

    def answer(self, **fixed: object) -> Any:
        """Estimates the form's spec. If it is invalid, this adds the errors to their fields and returns None."""
        try:
            return estimate(spec=self.spec() | fixed) if self.is_valid() else None
        except SpecError as refusal:
            for error in refusal.errors:
                name, _, place = error["field"].partition(".")
                message = f"Number {int(place) + 1}: {error['message']}" if place.isdigit() else error["message"]
                show_errors(self, SpecError.at(name, message))
            return None


class MatmulForm(SpecForm):
    kind = "matmul"
    lists: ClassVar = {"tile": split_edges}
    example: ClassVar = {"hardware": "h100-sxm", "m": "4096", "n": "4096", "k": "4096", "precision": "bf16"}

    m = text("Rows, m")
    k = text("Inner edge, k")
    n = text("Columns, n")
    hardware = choice("Hardware")
    precision = choice("Precision", get_args(Format))
    output_precision = choice("Output", get_args(Format), blank="The usual")
    tile = choice("Tile", (f"{down}×{across}" for down, across in LIBRARY_TILES), blank="The library's pick")
    gpus = text("GPUs that split k", blank="1")
    measured_us = text("Your measured µs", blank="None")
    sparse = forms.BooleanField(label="2:4 sparse", required=False)

    def __init__(self, query: QueryDict) -> None:
        super().__init__(query)
        self.fields["hardware"].widget.choices = options_of(Accelerator)
        # An address may hold what no menu offers, such as `a100` or another tile. The next keystroke must keep it.
        for name in ("hardware", "tile"):
            menu = self.fields[name].widget
            if (given := self.data.get(name)) and given not in dict(menu.choices):
                menu.choices = [*menu.choices, (given, given)]


class ChainForm(SpecForm):
    kind = "chain"
    lists: ClassVar = {"dims": split_edges}
    example: ClassVar = {"dims": "8192 4096 16 4096"}

    dims = text("Edges of the matrices", "Three or more, like 10 100 5, or the matrices themselves: 10x100, 100x5.")


class PrecisionForm(SpecForm):
    kind = "precision"
    lists: ClassVar = {"values": split_list}
    example: ClassVar = {"values": "3.14159 0.1 257 0.001 -42.42", "precision": "bf16"}

    values = code("Values", "Parted by spaces or new lines. A column from a spreadsheet will do.", rows=3)
    precision = choice("Format", get_args(FloatFormat), "fp8 is e4m3, and fp4 is e2m1.")


class ModelForm(SpecForm):
    kind = "model"

    seq_len = text("Sequence length", "8k is 8,192 tokens.", blank="The default")
