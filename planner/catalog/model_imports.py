"""Adds models to the catalog from Hugging Face ids or config files, all or none."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from django.db import transaction
from django.utils import timezone
from pydantic import model_validator
from typing_extensions import TypedDict

from costmodel.catalog import entries
from costmodel.core.documents import Document, Key, Name
from costmodel.core.errors import SpecError
from costmodel.models.hf.config import model_from_config
from costmodel.models.model import Model
from hardware_catalog.services import change_entry, lock_catalog
from planner.accounts.models import User
from planner.catalog.tables import access_entry, create_entry, require_contributor
from planner.core.storage import storable
from planner.model_configs.config_files import QUANT_CONFIG, is_quant_config, with_quant_config
from planner.model_configs.models import ModelConfig, counts_of

COUNTS = ("layers", "hidden", "params_total", "params_active", "kv_bytes_per_token", "state_bytes")
Action = Literal["added", "changed", "unchanged"]


class ModelImport(Document):
    """A model to import: either `hf_id` or `hf_config`."""

    hf_id: Name | None = None
    """Such as `Qwen/Qwen3-8B`, or the address of the model's page."""
    hf_config: dict[str, Any] | None = None
    """The contents of a `config.json`."""
    hf_quant_config: dict[str, Any] | None = None
    """Beside `hf_config`, the contents of the checkpoint's `hf_quant_config.json`."""
    key: Key | None = None
    """What specs will call it. By default, the last part of `hf_id`. Give an existing key to replace that model."""
    name: Name | None = None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.hf_id is None) == (self.hf_config is None):
            raise ValueError("Give exactly one of hf_id, hf_config.")
        if self.hf_id is not None and self.hf_quant_config is not None:
            raise ValueError("Give hf_quant_config only with hf_config. With hf_id it is fetched.")
        return self


class ModelFieldChange(TypedDict):
    field: str
    before: Any
    after: Any


class ImportedModel(TypedDict):
    key: str
    name: str
    action: Action
    dry_run: bool
    counts: dict[str, int]
    changes: list[ModelFieldChange]
    """Where a model is replaced: its counts, its name and the keys of its config that differ."""
    assumptions: list[str]


@dataclass(frozen=True)
class Candidate:
    """A config that has been fetched and checked."""

    entry: entries.ModelConfig
    asked: ModelImport


def import_model(*, user: User, asked: ModelImport, file_name: str = "", dry_run: bool = False) -> ImportedModel:
    require_contributor(user, ModelConfig)
    return import_models(user=user, candidates=[candidate_for(asked, file_name)], dry_run=dry_run)[0]


def candidate_for(asked: ModelImport, file_name: str = "") -> Candidate:
    """Fetches and validates a model's config. It can wait on the network, so call it outside any transaction."""
    if asked.hf_id is None:
        config, title = storable(_uploaded(asked), ("hf_config",)), _title_of(file_name)
        source = f"The file {file_name}" if file_name else "An uploaded config.json"
    else:
        try:
            repo_id, config = _fetched(asked.hf_id)
        except SpecError as error:
            raise error.under("hf_id") from None
        title, source = repo_id.rpartition("/")[2], f"{repo_id} on Hugging Face"
    key = asked.key or re.sub(r"[^a-z0-9._-]+", "-", title.lower())[:100].strip("._-")
    if not key:
        raise SpecError.at("key", "Give the key that specs will call this model by, such as our-8b.")
    fields = {"key": key, "name": asked.name or (key if asked.key else title[:200]), "hf_config": config}
    return Candidate(entries.ModelConfig.parse(fields | {"sources": source, "as_of": timezone.now().date()}), asked)


def _uploaded(asked: ModelImport) -> dict[str, Any]:
    config = asked.hf_config or {}
    if is_quant_config(config):
        raise SpecError.at("hf_config", f"This is {QUANT_CONFIG}, which has no shape. Give the config.json beside it.")
    try:
        return config if asked.hf_quant_config is None else with_quant_config(config, asked.hf_quant_config)
    except SpecError as error:
        raise error.under("hf_quant_config") from None


def _fetched(hf_id: str) -> tuple[str, dict[str, Any]]:
    from planner.model_configs.hub import fetch_config, plain_repo_id  # slow to import, and seldom needed

    repo_id = plain_repo_id(hf_id)
    config = fetch_config(repo_id)
    try:
        model_from_config(config)
    except SpecError as error:
        raise SpecError.at("", f"In the config of {repo_id}, {error}") from None
    return repo_id, config


def _title_of(file_name: str) -> str:
    """A file's stem, or its folder's name where it is only called config.json."""
    return re.sub(r"(?i)([/_-]?\bconfig|_config)?(\.json)?$", "", file_name, count=1).rpartition("/")[2]


@transaction.atomic
def import_models(*, user: User, candidates: Sequence[Candidate], dry_run: bool = False) -> list[ImportedModel]:
    """Saves all the models or none. A dry run makes the same writes and rolls them back, so it is refused alike."""
    require_contributor(user, ModelConfig)
    keys = [candidate.entry.key for candidate in candidates]
    if repeated := next((key for key in keys if keys.count(key) > 1), None):
        raise SpecError.at("key", f"Two models would be called {repeated}. Import one of them under another key.")
    lock_catalog()
    reports = [_write(user, candidate, dry_run=dry_run) for candidate in candidates]
    transaction.set_rollback(dry_run)
    return reports


def _write(user: User, candidate: Candidate, *, dry_run: bool) -> ImportedModel:
    entry, asked = candidate.entry, candidate.asked
    action: Action = "added"
    changes: list[ModelFieldChange] = []
    row = ModelConfig.objects.filter(key=entry.key).first()
    if row is None:
        row = create_entry(user=user, table=ModelConfig, entry=entry)
    elif asked.name in (None, row.name) and _shape(row.hf_config) == _shape(entry.hf_config):
        action = "unchanged"
    elif asked.key is None and row.sources != entry.sources:
        raise SpecError.at("key", f"Another model is called {row.key}. Give a new key, or that one to replace it.")
    else:
        entry = entry.model_copy(update={"name": asked.name or row.name, "notes": row.notes})
        action, changes = "changed", _changes(row.as_document(), entry)
        row = change_entry(row=access_entry(user, ModelConfig, entry.key, to_change=True), entry=entry)
    return {
        "key": row.key,
        "name": row.name,
        "action": action,
        "dry_run": dry_run,
        "counts": _counts(entry),
        "changes": changes,
        "assumptions": list(model_from_config(entry.hf_config).assumptions),
    }


def _shape(config: dict[str, Any]) -> Model:
    """The architecture that a config describes, without the keys that no plan depends on."""
    return replace(model_from_config(config), assumptions=())


def _counts(entry: entries.ModelConfig) -> dict[str, int]:
    counts: dict[str, Any] = dict(counts_of(entry.hf_config))
    return {name: counts[name] for name in COUNTS}


def _changes(old: entries.ModelConfig, new: entries.ModelConfig) -> list[ModelFieldChange]:
    before, after = ({"name": each.name, **_counts(each), **_flat(each.hf_config, "hf_config")} for each in (old, new))
    return [
        {"field": field, "before": before.get(field), "after": after.get(field)}
        for field in before | after
        if before.get(field) != after.get(field)
    ]


def _flat(value: object, path: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        return {path: value}
    return {field: leaf for key, item in value.items() for field, leaf in _flat(item, f"{path}.{key}").items()}
