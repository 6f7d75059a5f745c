import json
from functools import lru_cache
from typing import Any

from django.db import models

from costmodel.catalog import Catalog, entries
from costmodel.kinds import prepare
from hardware_catalog.models import Entry
from planner.accounts.models import User
from planner.core.storage import ExactJSONField


class ModelConfig(Entry):
    """A language model, as its Hugging Face `config.json`. A built-in one has no author."""

    document = entries.ModelConfig

    name = models.CharField(max_length=200, blank=True)
    hf_config = ExactJSONField()
    author = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")

    class Meta(Entry.Meta):
        verbose_name = "model"

    @property
    def counts(self) -> dict[str, Any]:
        return counts_of(self.hf_config)


def counts_of(config: dict[str, Any]) -> dict[str, Any]:
    """The result of `kind: model` for this config."""
    return _counts(json.dumps(config))


@lru_cache(maxsize=256)
def _counts(config_json: str) -> dict[str, Any]:
    return dict(prepare({"kind": "model", "model": {"hf_config": json.loads(config_json)}}, Catalog()).run())
