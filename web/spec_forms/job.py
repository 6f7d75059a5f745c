"""A form over part of a spec. It carries the whole spec, and changes only what was changed in it."""

import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from django import forms
from django.http import QueryDict

from costmodel.core.errors import SpecError
from planner.accounts.models import User
from planner.core.storage import storable
from planner.files.documents import read_json
from planner.model_configs.config_files import read_config
from planner.model_configs.hub import fetch_config, plain_repo_id
from planner.model_configs.models import ModelConfig
from planner.scenarios.names import with_suffix
from web.form_errors import show_errors
from web.spec_forms.drafts import Draft, collapse_shorthand, expand_shorthand, paths, put, shown, value_at
from web.spec_forms.fields import as_written, choice, code, hardware_options, labels_of, options_of, text
from web.spec_forms.scenario import KindForm

AS_WRITTEN = "As written in the YAML"
ON = "on"
MODEL_SOURCES = {"catalog": "Catalog", "hub": "Hugging Face", "config": "config.json", "params": "Size only"}
CATALOG_KEYS = ("hardware__accelerator", "hardware__price", "speculative__drafter")
"""Fields that hold catalog keys, which stay text even where they are all digits."""
PRICE_AND_NODES = (
    "hardware__usd_per_gpu_hour",
    "hardware__price",
    "hardware__gpus_per_node",
    "hardware__node_network_gbit_per_gpu",
)
SHARED_KEYS = ("model", "hardware")
"""What the specs of all these forms have in common."""
SOFTWARE_AND_LAYOUT = ("stack__name", "stack__year", "layout__tp", "layout__pp", "layout__ep")


@dataclass(frozen=True)
class Group:
    heading: str
    fields: list[forms.BoundField]
    unused: Collection[str] = ()
    """The names of the fields that are switched off."""

    @property
    def summary(self) -> str:
        given = (field for field in self.fields if field.value() and field.name not in self.unused)
        return " · ".join(f"{field.label}: {field.value()}" for field in given)

    @property
    def has_errors(self) -> bool:
        return any(field.errors for field in self.fields)


class JobForm(KindForm):
    """The base form of a training or serving spec.

    A field is named for its path in the spec, with `__` for a dot. The model comes from one of several fields.
    """

    template = "web/editor/job.html"
    verb: ClassVar[str]
    asked: ClassVar[dict[str, tuple[str, ...]]]
    folded: ClassVar[dict[str, tuple[str, ...]]]
    word_lists: ClassVar[tuple[str, ...]] = ()
    """The fields that hold a list of words, which the form writes with commas."""
    switches: ClassVar[dict[str, str]] = {}
    """Sections of the spec, each with the field without which it is left out. That may be the section's own name."""
    error_fields: ClassVar[dict[str, str]] = {}
    """The field for errors at a path that has none of its own."""

    original = forms.CharField(required=False, widget=forms.HiddenInput)
    source = forms.CharField(label="Model from", required=False, widget=forms.RadioSelect)
    model_catalog = choice("Model")
    model_hub = text("Hugging Face model", "Its id or its page's address.", blank="Qwen/Qwen3-8B")
    model_config = code("Contents of config.json", rows=9)
    model_params = text("Parameters", "A typical shape is assumed, and the plan shows it.", blank="70B")
    model_active = text("Active parameters", "For each token, in a mixture of experts.", blank="All of them")
    hardware__accelerator = choice("Hardware")
    hardware__usd_per_gpu_hour = text("Dollars a GPU-hour", blank="From the catalog")
    hardware__price = text("Or a price's key", "As the hardware catalog lists them.")
    hardware__gpus_per_node = text("GPUs in a node", blank="The usual")
    hardware__node_network_gbit_per_gpu = text("Network for each GPU, in Gbit/s", blank="The usual")
    stack__year = text("Year of the software", blank="The newest")
    layout__tp = text("Tensor parallel, tp", blank="Searched")
    layout__pp = text("Pipeline stages, pp", blank="Searched")
    layout__ep = text("Expert parallel, ep", blank="Searched")

    def __init__(self, user: User, data: Mapping[str, Any] | None = None, initial: dict[str, Any] | None = None):
        super().__init__(user, data, initial)
        self.offer_catalog()
        written = {"written": "As in the YAML"} if self._original_values["source"] == "written" else {}
        self.fields["source"].widget.choices = list((MODEL_SOURCES | written).items())
        # Add the spec's own value to any select that lacks it, or the browser would submit another.
        for name in ("model_catalog", *self.spec_fields()):
            widget, value = self.fields[name].widget, self._original_values.get(name, "")
            if isinstance(widget, forms.Select) and value not in labels_of(list(widget.choices)):
                widget.choices = [(value, value or "Choose one"), *widget.choices]

    def offer_catalog(self) -> None:
        self.fields["model_catalog"].widget.choices = options_of(ModelConfig)
        self.fields["hardware__accelerator"].widget.choices = hardware_options()

    @classmethod
    def starting_spec(cls, user: User, query: QueryDict) -> Draft:
        """The query may name a model and hardware."""
        return cls.starter | {key: query[key] for key in SHARED_KEYS if query.get(key)}

    @classmethod
    def from_job(cls, spec: Draft, *, is_untouched: bool) -> Draft:
        plain = collapse_shorthand(expand_shorthand(spec))
        return cls.starter | {key: value for key, value in plain.items() if key in SHARED_KEYS}

    @classmethod
    def spec_fields(cls) -> list[str]:
        return [name for names in (cls.asked | cls.folded).values() for name in names]

    @classmethod
    def initial_from_spec(cls, spec: Any) -> dict[str, Any]:
        draft = expand_shorthand(spec)
        values = {name: value_at(draft, _path(name)) for name in cls.spec_fields()}
        values |= {
            name: ", ".join(map(shown, words)) for name in cls.word_lists if isinstance(words := values[name], list)
        }
        values |= {name: ON for name in cls.switches if isinstance(values.get(name), dict)}
        texts = {name: AS_WRITTEN if isinstance(value, dict | list) else shown(value) for name, value in values.items()}
        return texts | _initial_model_fields(draft.get("model", "")) | {"original": json.dumps(spec)}

    def spec(self, *, may_fetch: bool = True) -> Draft:
        original, unused = expand_shorthand(self._original), self._unused_fields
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
        return self._original if draft == original else collapse_shorthand(draft, keep=[*empty, *self.switches])

    def show_spec_errors(self, refusal: SpecError) -> None:
        model = dict.fromkeys(("model", "model.hf_config", "model.params"), self._model_field)
        others = {"model.active": "model_active", "hardware": "hardware__accelerator"}
        show_errors(self, refusal, fields=model | others | self.error_fields)

    def default_name(self, spec: Any) -> str:
        model = {
            "model_catalog": self._label("model_catalog"),
            "model_hub": self.cleaned_data["model_hub"].rstrip("/").rpartition("/")[2],
            "model_params": f"a {self.cleaned_data['model_params']} model",
        }.get(self._model_field, "a custom model")
        hardware = self._label("hardware__accelerator")
        return with_suffix(f"{self.verb} {model}", "" if hardware == AS_WRITTEN else f" on {hardware}")

    def asked_groups(self) -> list[Group]:
        return [Group(heading, [self[name] for name in names]) for heading, names in self.asked.items()]

    def folded_groups(self) -> list[Group]:
        unused = self._unused_fields
        return [Group(heading, [self[name] for name in names], unused) for heading, names in self.folded.items()]

    def only_in_yaml(self) -> list[str]:
        """The paths in the spec that no form field shows."""
        covered = {"kind", *(_path("__".join(name.split("__")[:2])) for name in self.spec_fields())}
        return [p for p in paths(expand_shorthand(self._original)) if p not in covered and p.split(".")[0] != "model"]

    @cached_property
    def _original(self) -> Draft:
        with suppress(SpecError):
            spec = storable(read_json(self["original"].value() or ""))
            if isinstance(spec, dict) and expand_shorthand(spec):
                return spec
        return {"kind": self.kind}

    @cached_property
    def _original_values(self) -> dict[str, Any]:
        return self.initial_from_spec(self._original)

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
        return bool(self.cleaned_data[name] != self._original_values.get(name, ""))

    def _label(self, name: str) -> str:
        value: str = self.cleaned_data[name]
        return labels_of(self.fields[name].widget.choices).get(value, value)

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
                    return {"hf_config": fetch_config(typed)}
                case "model_hub":
                    raise NotFetched(plain_repo_id(typed))
        except SpecError as error:
            raise error.under("model") from None
        return typed


class NotFetched(Exception):
    """Raised in a live estimate for a Hugging Face model, which is not fetched at every keystroke."""


def _path(name: str) -> str:
    return name.replace("__", ".")


def _initial_model_fields(model: object) -> dict[str, str]:
    if isinstance(model, str):
        return {"source": "catalog", "model_catalog": shown(model)}
    if isinstance(model, dict) and list(model) == ["hf_config"]:
        return {"source": "config", "model_config": json.dumps(model["hf_config"], indent=2, ensure_ascii=False)}
    if isinstance(model, dict) and model.keys() - {"active"} == {"params"}:
        return {"source": "params", "model_params": shown(model["params"]), "model_active": shown(model.get("active"))}
    return {"source": "written"}
