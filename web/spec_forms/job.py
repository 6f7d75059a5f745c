"""A form over part of a spec. It carries the whole spec, and changes only what was changed in it."""

import json
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from django import forms
from django.http import QueryDict

from costmodel.core.errors import SpecError
from planner.accounts.models import User
from planner.catalog.tables import current_catalog
from planner.model_configs.config_files import read_config
from planner.model_configs.hub import fetch_config, plain_repo_id
from planner.presentation.labels import label
from web.form_errors import show_errors
from web.spec_forms.drafts import Draft, collapse_shorthand, expand_shorthand, paths, put, read_hidden, shown, value_at
from web.spec_forms.fields import as_written, code, labels_of, text
from web.spec_forms.pickers import Picker, hardware_options, model_options, picker, price_options
from web.spec_forms.pools import PoolChoice, pool_choices, with_pool_named, with_pool_written_out
from web.spec_forms.scenario import KindForm, ScenarioForm

AS_WRITTEN = "As written in the YAML"
ON = "on"
MODEL_SOURCES = {"catalog": "Catalog", "hub": "Hugging Face", "config": "config.json", "params": "Size only"}
CATALOG_KEYS = ("hardware__accelerator", "hardware__price", "teacher", "speculative__drafter")
"""Fields that hold catalog keys, which stay text even where they are all digits."""
HARDWARE = ("hardware__accelerator", "hardware__usd_per_gpu_hour")
PRICE_AND_NODES = ("hardware__price", "hardware__gpus_per_node", "hardware__node_network_gbit_per_gpu")
SHARED_KEYS = ("model", "hardware")
"""What the specs of all these forms have in common."""
SOFTWARE_AND_LAYOUT = ("stack__name", "stack__year", "layout__tp", "layout__pp", "layout__ep")
_MODEL_FIELDS = ("original", "source", *(f"model_{source}" for source in MODEL_SOURCES), "model_active")


@dataclass(frozen=True)
class Group:
    heading: str
    fields: list[forms.BoundField]
    unused: Collection[str] = ()
    """The names of the fields that are switched off."""

    @property
    def summary(self) -> str:
        given = (field for field in self.fields if field.value() and field.name not in self.unused)
        return " · ".join(f"{field.label}: {_as_shown(field)}" for field in given)

    @property
    def has_errors(self) -> bool:
        return any(field.errors for field in self.fields)


class JobForm(KindForm):
    """The base form of one job.

    A field is named for its path in the spec, with `__` for a dot, and takes that path's label. A form has only the
    fields that `asked` and `folded` name. The model comes from one of several fields.
    """

    template = "web/editor/job.html"
    asked: ClassVar[dict[str, tuple[str, ...]]]
    folded: ClassVar[dict[str, tuple[str, ...]]]
    required: ClassVar[tuple[str, ...]] = ()
    """The fields without which the spec would still be valid, but be that of another job."""
    word_lists: ClassVar[tuple[str, ...]] = ()
    """The fields that hold a list of words, which the form writes with commas."""
    switches: ClassVar[dict[str, str]] = {}
    """Sections of the spec, each with the field without which it is left out. That may be the section's own name."""
    error_fields: ClassVar[dict[str, str]] = {}
    """The field for errors at a path that has none of its own."""

    original = forms.CharField(required=False, widget=forms.HiddenInput)
    source = forms.CharField(label="Model from", required=False, widget=forms.RadioSelect)
    model_catalog = picker("Model")
    model_hub = text("Hugging Face model", "Its id or its page's address.", blank="Qwen/Qwen3-8B")
    model_config = code("Contents of config.json", rows=9)
    model_params = text("Parameters", "A typical shape is assumed, and the plan shows it.", blank="70B")
    model_active = text("Active parameters", "For each token, in a mixture of experts.", blank="All of them")
    hardware__accelerator = picker(help_text="A GPU or a cluster, or a pool with its price and calibration.")
    hardware__usd_per_gpu_hour = text(help_text="Your own, such as $2.50.", blank="The pool’s or the catalog’s")
    hardware__price = picker(help_text="One provider’s, in place of a price of your own.", blank="The usual")
    hardware__gpus_per_node = text(blank="The usual")
    hardware__node_network_gbit_per_gpu = text(blank="The usual")
    gpus = text(help_text="Give them to find how long it takes.", blank="Found for you")
    deadline_days = text(help_text="Such as 30 or 6 weeks. Alone, it finds the GPUs that you need.", blank="None")
    stack__year = text(blank="The newest")
    layout__tp = text(help_text="The GPUs that split each layer.", blank="Searched")
    layout__pp = text(help_text="Each holds some of the layers.", blank="Searched")
    layout__ep = text(help_text="The GPUs that share out a layer’s experts.", blank="Searched")

    def __init__(self, user: User, data: Mapping[str, Any] | None = None, initial: dict[str, Any] | None = None):
        super().__init__(user, data, initial)
        shown_here = {*ScenarioForm.base_fields, *_MODEL_FIELDS, *self.spec_fields()}
        self.fields = {name: field for name, field in self.fields.items() if name in shown_here}
        for name in self.spec_fields():
            self.fields[name].label = label(_path(name))
        self._pools = pool_choices()
        self.offer_catalog()
        written = {"written": "As in the YAML"} if self._original_values["source"] == "written" else {}
        self.fields["source"].widget.choices = list((MODEL_SOURCES | written).items())
        # Add the spec's own value to any select that lacks it, or the browser would submit another.
        for name in self.spec_fields():
            widget, value = self.fields[name].widget, self._original_values.get(name, "")
            if isinstance(widget, forms.Select) and value not in labels_of(list(widget.choices)):
                widget.choices = [(value, value or "Choose one"), *widget.choices]

    def offer_catalog(self) -> None:
        catalog = current_catalog()
        options = dict.fromkeys(("model_catalog", "teacher"), model_options(catalog))
        options["hardware__accelerator"] = hardware_options(catalog, self._pools)
        options["hardware__price"] = price_options(catalog)
        for name in options.keys() & self.fields.keys():
            self.fields[name].widget.offer(options[name])

    @classmethod
    def starting_spec(cls, user: User, query: QueryDict) -> Draft:
        """The query may name a model and hardware."""
        return cls.starter | {key: query[key] for key in SHARED_KEYS if query.get(key)}

    @classmethod
    def first_spec(cls, job: Draft, starter: Draft) -> Draft:
        """The model and the hardware come along, if they were chosen."""
        plain = collapse_shorthand(expand_shorthand(job))
        return cls.starter | {key: plain[key] for key in SHARED_KEYS if plain.get(key) not in (None, starter.get(key))}

    @classmethod
    def spec_fields(cls) -> list[str]:
        return [name for names in (cls.asked | cls.folded).values() for name in names]

    @classmethod
    def initial_from_spec(cls, spec: Any) -> dict[str, Any]:
        return cls._values_of(spec, pool_choices())

    @classmethod
    def _values_of(cls, spec: Any, pools: Sequence[PoolChoice]) -> dict[str, Any]:
        draft = with_pool_named(expand_shorthand(spec), pools)
        values = {name: value_at(draft, _path(name)) for name in cls.spec_fields()}
        values |= {
            name: ", ".join(map(shown, words)) for name in cls.word_lists if isinstance(words := values[name], list)
        }
        values |= {name: ON for name in cls.switches if isinstance(values.get(name), dict)}
        texts = {name: AS_WRITTEN if isinstance(value, dict | list) else shown(value) for name, value in values.items()}
        return texts | _initial_model_fields(draft.get("model", "")) | {"original": json.dumps(spec)}

    def spec(self, *, may_fetch: bool = True) -> Draft:
        original, unused = with_pool_named(expand_shorthand(self._original), self._pools), self._unused_fields
        draft = deepcopy(original) | {"kind": self.kind}
        if any(map(self._is_changed, ("source", self._model_field, "model_active"))):
            draft["model"] = self._model(may_fetch=may_fetch)
        for name in filter(self._is_changed, self.spec_fields()):
            typed = self.cleaned_data[name]
            if name in unused:
                continue
            if name in self.switches:
                put(draft, name, typed and draft.get(name, {}))
            elif not typed and name in self.switches.values():
                put(draft, name.partition("__")[0], "")
            elif typed and name in self.word_lists:
                put(draft, _path(name), typed.split(", "))
            else:
                put(draft, _path(name), typed if name in CATALOG_KEYS else as_written(typed))
        empty = [key for key, value in original.items() if value == {}]
        for name in self.required:
            if not self.cleaned_data[name]:
                raise SpecError.at(_path(name), "This is required.")
        if draft == original:
            return self._original
        return collapse_shorthand(with_pool_written_out(draft, self._pools), keep=[*empty, *self.switches])

    def show_spec_errors(self, refusal: SpecError) -> None:
        model = dict.fromkeys(("model", "model.hf_config", "model.params"), self._model_field)
        others = {"model.active": "model_active", "hardware": "hardware__accelerator"}
        show_errors(self, refusal, fields=model | others | self.error_fields)

    def asked_groups(self) -> list[Group]:
        return [Group(heading, [self[name] for name in names]) for heading, names in self.asked.items()]

    def folded_groups(self) -> list[Group]:
        unused = self._unused_fields
        return [Group(heading, [self[name] for name in names], unused) for heading, names in self.folded.items()]

    def only_in_yaml(self) -> list[str]:
        """The labels of what the spec sets and no form field shows."""
        covered = {"kind", *(_path("__".join(name.split("__")[:2])) for name in self.spec_fields())}
        given = paths(expand_shorthand(self._original))
        return [label(path) for path in given if path not in covered and path.partition(".")[0] != "model"]

    @cached_property
    def _original(self) -> Draft:
        with suppress(SpecError):
            if expand_shorthand(spec := read_hidden(self["original"].value() or "")):
                return spec
        return {"kind": self.kind}

    @cached_property
    def _original_values(self) -> dict[str, Any]:
        return self._values_of(self._original, self._pools)

    @property
    def _unused_fields(self) -> set[str]:
        """Those in a section that is switched off. The page hides them, and what they hold is ignored."""
        off = tuple(f"{section}__" for section, name in self.switches.items() if not self[name].value())
        return {name for name in self.spec_fields() if name.startswith(off) and name not in self.switches.values()}

    @property
    def _model_field(self) -> str:
        source = self["source"].value() or "catalog"
        return f"model_{source}" if source in MODEL_SOURCES else "source"

    def _is_changed(self, name: str) -> bool:
        before, widget = self._original_values.get(name, ""), self.fields[name].widget
        return bool(self.cleaned_data[name] != (widget.key_of(before) if isinstance(widget, Picker) else before))

    def _model(self, *, may_fetch: bool) -> object:
        typed = self.cleaned_data[self._model_field]
        try:
            match self._model_field:
                case "model_config":
                    return {"hf_config": read_config(typed)}
                case _ if not typed:
                    raise SpecError.at("", "This is required.")
                case "model_params":
                    active = self.cleaned_data["model_active"]
                    return {"params": as_written(typed)} | ({"active": as_written(active)} if active else {})
                case "model_hub" if may_fetch:
                    return {"hf_config": fetch_config(typed) | {"_name_or_path": plain_repo_id(typed)}}
                case "model_hub":
                    raise NotFetched(plain_repo_id(typed))
        except SpecError as error:
            raise error.under("model") from None
        return typed


class NotFetched(Exception):
    """Raised in a live estimate for a Hugging Face model, which is not fetched at every keystroke."""


def _path(name: str) -> str:
    return name.replace("__", ".")


def _as_shown(field: forms.BoundField) -> str:
    widget, value = field.field.widget, field.value()
    if isinstance(widget, forms.Select):
        return str(labels_of(list(widget.choices)).get(value, value))
    return str(widget.format_value(value))


def _initial_model_fields(model: object) -> dict[str, str]:
    if isinstance(model, str):
        return {"source": "catalog", "model_catalog": shown(model)}
    if isinstance(model, dict) and list(model) == ["hf_config"]:
        return {"source": "config", "model_config": json.dumps(model["hf_config"], indent=2, ensure_ascii=False)}
    if isinstance(model, dict) and model.keys() - {"active"} == {"params"}:
        return {"source": "params", "model_params": shown(model["params"]), "model_active": shown(model.get("active"))}
    return {"source": "written"}
