"""What the readers share: the runs parsed from a file, and the settings that a user may give beside it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from costmodel.core.documents import CaseFolded, Document, Reference
from costmodel.core.errors import SpecError
from costmodel.core.quantities import Length, Number, Whole
from costmodel.hardware.network import Collective

FILE = "file"
MAX_FILE_BYTES = 64_000_000
MAX_FILE_RUNS = 1000
TOO_MANY_RUNS = f"A file can hold at most {MAX_FILE_RUNS:,} runs. Send a part of it."
NO_OFFLOAD = "none"

Measure = Annotated[Number, Field(ge=1e-6, le=1e12)]


def _as_one_word(parts: object) -> str:
    """A list, or a cell that holds one, as its distinct words in order, joined with a plus."""
    words = set(re.findall(r"\w+", str(parts).lower())) - {"and", "none", "no", "false", "0"}
    return "+".join(sorted(words)) or NO_OFFLOAD


class RunSettings(Document):
    """What a file does not say. Names and values are those of a spec, which checks them."""

    model: Reference | None = None
    """A catalog key."""
    gpus: Whole | None = None
    precision: Reference | None = None
    kv_precision: Reference | None = None
    stack: Reference | None = None
    year: Whole | None = None
    flash_attention: bool | None = None
    seq_len: Length | None = None
    global_batch: Whole | None = None
    method: Reference | None = None
    lora_rank: Whole | None = None
    lora_targets: Reference | None = None
    document_tokens: Length | None = None
    optimizer: Reference | None = None
    master_weights: bool | None = None
    gradient_precision: Reference | None = None
    fused_loss: bool | None = None
    compiled: bool | None = None
    offload: Annotated[Reference, BeforeValidator(_as_one_word)] | None = None
    """Several are joined with a plus, as in optimizer+params."""
    tp: Whole | None = None
    pp: Whole | None = None
    vpp: Whole | None = None
    cp: Whole | None = None
    ep: Whole | None = None
    micro_batch: Whole | None = None
    zero_stage: Whole | None = None
    zero_group: Whole | None = None
    sequence_parallel: bool | None = None
    recompute: Reference | None = None
    drafter: Reference | None = None
    """Under speculative decoding: mtp, eagle or a catalog key. Or none."""
    draft_tokens: Whole | None = None
    accepted_per_step: Number | None = None
    """With the bonus token."""
    collective: Annotated[Collective, CaseFolded] | None = None

    def given(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True)


@dataclass(frozen=True)
class Draft:
    """A run as parsed from a file, before it is checked against the cluster and saved."""

    where: str
    """Its place in the file, such as `Row 3`."""
    spec: dict[str, Any]
    """Without `hardware`, which is the cluster."""
    measured: dict[str, float]
    accelerator: str = ""
    """Where the file names one."""


@dataclass
class Reading:
    """The runs and the warnings from one file."""

    drafts: list[Draft] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def add(self, draft: Draft) -> None:
        if len(self.drafts) == MAX_FILE_RUNS:
            raise SpecError.at(FILE, TOO_MANY_RUNS)
        self.drafts.append(draft)

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)


def require(values: Mapping[str, Any], where: str, needs: Mapping[str, str]) -> None:
    """Raises one error that lists every missing setting. `needs` describes each one in words."""
    if missing := [name for name in needs if values.get(name) is None]:
        raise SpecError(
            [
                {"field": name, "message": f"{where} does not say {needs[name]}. Give {name} beside the file."}
                for name in missing
            ]
        )


def within(where: str, error: SpecError) -> SpecError:
    """The same errors on the `file` field, each prefixed with its place in the file."""
    return SpecError([{"field": FILE, "message": f"{where}: {SpecError([fault])}"} for fault in error.errors])


def catalog_key(path: object) -> str:
    """The key that a model would have in the catalog, from its Hugging Face id or its folder."""
    return str(path or "").rstrip("/").rpartition("/")[2].lower()


def picked(values: Mapping[str, Any], *names: str) -> dict[str, Any]:
    """The named values that are present and not None."""
    return {name: values[name] for name in names if values.get(name) is not None}
