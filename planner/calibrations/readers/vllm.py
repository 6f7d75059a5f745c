"""The results that `vllm bench serve` saves, and those of `benchmark_serving.py` and SGLang, which are alike."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field

from costmodel.catalog import Catalog
from costmodel.catalog.resolve import resolve_model
from costmodel.core.documents import Document, folded_keys
from costmodel.core.errors import SpecError, quoted, suggestion
from costmodel.core.quantities import Number, Whole
from costmodel.core.units import MILLI
from costmodel.inference.spec import InferenceSpec
from planner.calibrations.readers import speculation
from planner.calibrations.readers.drafts import (
    FILE,
    Draft,
    Measure,
    Reading,
    RunSettings,
    catalog_key,
    picked,
    require,
    within,
)

SETTINGS = ("model", "gpus", "precision", "kv_precision", "stack", "year", "tp", "pp", "ep", *speculation.SETTINGS)
ENGINES = {
    **dict.fromkeys(("sglang", "sglang-native", "sglang-oai", "sglang-oai-chat"), "sglang"),
    **dict.fromkeys(("tensorrt-llm", "trt"), "trtllm"),
}
MAX_FAILED_SHARE = 0.05
STEADY_SHARE = 0.9
"""The share of `max_concurrency` that must be busy on average for the throughput to count as steady-state."""
CHUNKED_RATIO = 1.3
"""Inter-token latency is timed between chunks of the stream, so this far above TPOT a chunk holds several tokens."""

Count = Annotated[Whole, Field(ge=1, le=10**15)]


class _Result(Document):
    """The fields that are read. The older generation has no `max_concurrency`."""

    duration: Measure
    completed: Count
    total_input_tokens: Count
    total_output_tokens: Count
    mean_tpot_ms: Measure
    mean_ttft_ms: Measure | None = None
    mean_itl_ms: Annotated[Number, Field(ge=0, le=1e12)] | None = None
    num_prompts: Count | None = None
    max_concurrency: Count | None = None

    @property
    def output_tokens_per_s(self) -> float:
        return self.total_output_tokens / self.duration

    @property
    def tokens_per_chunk(self) -> float:
        ratio = (self.mean_itl_ms or 0) / self.mean_tpot_ms
        return ratio if ratio >= CHUNKED_RATIO else 1

    @property
    def mean_decoding(self) -> float:
        """The mean number of requests in decode, by Little's law: tokens a second × the time between tokens."""
        gaps_per_s = (self.total_output_tokens - self.completed) / self.duration
        return gaps_per_s * (self.mean_itl_ms or self.mean_tpot_ms) / self.tokens_per_chunk * MILLI

    @property
    def mean_in_flight(self) -> float:
        return self.mean_decoding + self.completed / self.duration * (self.mean_ttft_ms or 0) * MILLI


def is_vllm_result(document: Mapping[str, Any]) -> bool:
    return bool({"total_output_tokens", "mean_tpot_ms", "output_throughput"} & folded_keys(document).keys())


def add_vllm_result(
    reading: Reading, where: str, document: Mapping[str, Any], given: Mapping[str, Any], catalog: Catalog
) -> None:
    fields = folded_keys(document)
    if fields.get("completed") == 0:
        raise SpecError.at(FILE, f"{where}: no request was completed, so nothing was measured.")
    try:
        result = _Result.parse(picked(fields, *_Result.model_fields))
        # The benchmark's --metadata option adds keys of the user's own.
        metadata = RunSettings.parse(picked(fields, "gpus", "tp", "pp", "ep", *speculation.SETTINGS)).given()
    except SpecError as error:
        raise within(where, error) from None
    if result.num_prompts and result.completed < (1 - MAX_FAILED_SHARE) * result.num_prompts:
        done = f"only {result.completed:,} of {result.num_prompts:,} requests were completed"
        raise SpecError.at(FILE, f"{where}: {done}, so the times are not those of a healthy server. Run it again.")

    values = _settings(where, fields, {**metadata, **given}, catalog)
    speculative = speculation.speculation_of(reading, where, fields, values, catalog, result.tokens_per_chunk)
    if speculative:
        result = result.model_copy(update={"mean_itl_ms": None})  # It is a step's time, not a token's.
    users, measured = _load(reading, where, result, unpaced=_is_unpaced(fields.get("request_rate")))
    spec = {
        "kind": "inference",
        **picked(values, "model", "gpus"),
        "input_tokens": max(round(result.total_input_tokens / result.completed), 1),
        "output_tokens": max(round(result.total_output_tokens / result.completed), 2),
        "precision": values.get("precision", {}),
        "stack": {"name": values["stack"], **picked(values, "year")},
        "layout": {"tp": 1, "pp": 1, "ep": 1} | picked(values, "tp", "pp", "ep"),
        "load": {"concurrency": users},
        **({"speculative": speculative} if speculative else {}),
    }
    reading.add(Draft(where, _with_kv(where, spec, values.get("kv_precision")), measured))


def _settings(where: str, fields: Mapping[str, Any], given: Mapping[str, Any], catalog: Catalog) -> dict[str, Any]:
    """Infers the model, the engine and its year from the file. Settings given beside it take precedence."""
    model_id, year = str(fields.get("model_id") or ""), re.match(r"(20\d\d)-?\d\d", str(fields.get("date")))
    key = catalog_key(model_id)
    values = {
        "model": key if key in catalog.models else None,
        "stack": ENGINES.get(str(fields.get("backend")).lower(), "vllm"),
        "year": year and int(year[1]),
        **given,
    }
    needs = {"model": "which model ran", "gpus": "how many GPUs served it"}
    if model_id:
        needs["model"] = f"which of the catalog's models {quoted(model_id)} is ({suggestion(key, catalog.models)})"
    if values.get("gpus") != 1:
        needs["tp"] = "the tensor-parallel size"
    if not (values["model"] and resolve_model(values["model"], catalog).model.quantization):
        needs["precision"] = "the precision of the weights"
    require(values, where, needs)
    return values


def _with_kv(where: str, spec: dict[str, Any], kv: str | None) -> dict[str, Any]:
    """Expands a precision's name into its parts, as a spec does, and then sets the KV cache's."""
    try:
        precision = InferenceSpec.parse(spec | {"hardware": "any"}).precision.model_dump(exclude_none=True)
    except SpecError as error:
        raise within(where, error) from None
    return spec | {"precision": precision | picked({"kv": kv}, "kv")}


def _is_unpaced(request_rate: object) -> bool:
    return str(request_rate).lower() in ("inf", "infinity", "none")


def _load(reading: Reading, where: str, result: _Result, *, unpaced: bool) -> tuple[int, dict[str, float]]:
    """The closed-loop users that the benchmark amounts to, and the figures that hold for them."""
    users, latencies = result.max_concurrency, {"tpot_ms": result.mean_tpot_ms, "ttft_ms": result.mean_ttft_ms}
    if users and result.mean_in_flight >= STEADY_SHARE * users:
        return users, picked(latencies, *latencies) | {"output_tokens_per_s": result.output_tokens_per_s}
    if users and unpaced and result.completed >= 2 * users:
        reading.warn(
            f"{where} kept only {result.mean_in_flight:.0f} of its {users:,} users busy on average, so its latencies "
            "count but its throughput does not. For that, send ten or more prompts for each user."
        )
        return users, picked(latencies, *latencies)
    users = max(round(result.mean_decoding), 1)
    reading.warn(f"{where} did not hold its concurrency steady, so only its TPOT counts, at the mean of {users:,}.")
    return users, {"tpot_ms": result.mean_tpot_ms}
