"""How far a run has come, as a team reports it or as its log shows."""

from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field

from costmodel.catalog.spec import Tokens
from costmodel.core.documents import Document
from costmodel.core.quantities import Number, Seconds, Whole
from costmodel.hardware.datasheet import Devices
from costmodel.training.spec import MAX_RUN_TOKENS
from planner.core.moments import Moment

Steps = Annotated[Whole, Field(ge=0, le=10**12)]


class ProgressFields(Document):
    """Give `step_time_s`, and `tokens_done` or `steps_done`. What is left out is taken from the plan."""

    tokens_done: Annotated[Number, Field(ge=0, le=MAX_RUN_TOKENS)] | None = None
    step_time_s: Annotated[Seconds, Field(ge=1e-6, le=1e7)] | None = None
    """Of a recent, usual step."""
    steps_done: Steps | None = None
    steps: Annotated[Steps, Field(ge=1)] | None = None
    """In the whole run."""
    global_batch: Devices | None = None
    seq_len: Tokens | None = None
    runs_done: Annotated[Whole, Field(ge=0, le=10_000)] = 0
    """For a request of several runs, those that had ended before this one began."""
    at: Moment | None = None
    """When the run stood there, by default now."""


@dataclass(frozen=True)
class Reading:
    """The fields, and what only a log gives."""

    fields: ProgressFields
    source: str = "report"
    sequences_done: int | None = None
    tokens_per_s_per_gpu: float | None = None
    has_open_batch: bool = False
    """Whether its steps may be of any size, as Hugging Face's state does not say."""
    warnings: list[str] = field(default_factory=list)
