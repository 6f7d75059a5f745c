"""A sample file for each import page, which `?sample` on that page downloads. Each imports as it stands."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pandas as pd
from django.http import HttpResponse
from django.utils.http import content_disposition_header

from costmodel.core.errors import SpecError
from hardware_catalog.models import Cluster
from planner.accounts.access import named_teams
from planner.capacity.calendar import room_for
from planner.capacity.models import Pool
from planner.capacity.terms import Terms
from planner.core.errors import Conflict
from planner.core.moments import DAY, midnight, now, written
from planner.files.writing import FORMATS
from planner.scenarios.plans import estimate

_SMALL_CONFIG = {
    "model_type": "llama",
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_hidden_layers": 24,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "vocab_size": 128256,
    "max_position_embeddings": 8192,
    "tie_word_embeddings": True,
}
_RUN = {"model": "llama-3.2-1b", "seq_len": 2048, "stack": "fsdp"}
_RUN_LAYOUT = {"tp": 1, "pp": 1, "cp": 1, "micro_batch": 1, "zero_stage": 3, "recompute": "full"}


@dataclass(frozen=True)
class Sample:
    filename: str
    text: str

    def download(self) -> HttpResponse:
        media_type = "text/csv" if self.filename.endswith(".csv") else "application/json"
        headers = {"Content-Disposition": content_disposition_header(True, self.filename)}
        return HttpResponse(self.text, f"{media_type}; charset=utf-8", headers=headers)


def _table(name: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> Sample:
    return Sample(f"sample-{name}.csv", FORMATS["csv"].write(pd.DataFrame(list(rows), columns=list(columns))).decode())


def _a_team() -> str:
    return next((team.slug for team in named_teams([])), "your-team")


def usage() -> Sample:
    """A job on each of the last two days."""
    today, team = midnight(now()), _a_team()
    jobs = [(team, written(start), written(start + DAY), 1) for start in (today - 2 * DAY, today - DAY)]
    return _table("usage", ("team", "start", "end", "gpus"), jobs)


def bookings(pool: Pool) -> Sample:
    """One GPU for a week, as soon after today as the pool has room."""
    tomorrow = midnight(now()) + DAY
    wanted = Terms(1, tomorrow, tomorrow + 7 * DAY)
    start = fit["start"] if (fit := room_for(pool, wanted)["earliest_fit"]) else tomorrow
    row = ("sample-1", _a_team(), pool.slug, wanted.gpus, written(start), written(start + 7 * DAY), "A sample booking")
    return _table("bookings", ("id", "team", "pool", "gpus", "start", "end", "purpose"), [row])


def catalog() -> Sample:
    columns = ("key", "name", "accelerator", "gpus_per_node", "node_network_gbit_per_gpu", "usd_per_gpu_hour")
    return _table("cluster", columns, [("sample-cluster", "A sample cluster", "h100-sxm", 8, 400, "2.50")])


def model() -> Sample:
    return Sample("sample-model.json", json.dumps(_SMALL_CONFIG, indent=2) + "\n")


def runs(cluster: Cluster) -> Sample:
    """The step times are those predicted for this cluster, since a time that it could not reach would be refused."""
    rows = []
    for gpus in (2, 4, 8):
        job = _RUN | {"gpus": gpus, "global_batch": 8 * gpus}
        try:
            plan = estimate(
                spec=job | {"kind": "training", "hardware": cluster.key, "tokens": "1B", "layout": _RUN_LAYOUT}
            )
        except SpecError as error:
            raise Conflict(f"No sample can be made for this cluster. {error.errors[0]['message']}") from None
        rows.append(job | _RUN_LAYOUT | {"precision": plan["precision"], "step_time_s": round(plan["step_time_s"], 3)})
    return _table("runs", list(rows[0]), (list(row.values()) for row in rows))
