"""What a serving benchmark shows of speculative decoding, whose gain must not be learned as the cluster's speed."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field

from costmodel.catalog import Catalog
from costmodel.core.documents import Document
from costmodel.core.errors import SpecError, quoted
from costmodel.core.quantities import Number
from costmodel.inference.spec import Speculative
from planner.calibrations.readers.drafts import FILE, Reading, catalog_key, picked, require, within

SETTINGS = tuple(Speculative.model_fields)
NO_DRAFTER = "none"
NEEDS = {
    "drafter": "what drafted its speculative tokens: mtp, eagle or a model's key",
    "draft_tokens": "how many tokens were drafted in a step",
    "accepted_per_step": "how many tokens a step gave on average, with the bonus token",
}
SGLANG_DRAFTERS = {"eagle3": "eagle", "nextn": "mtp", "frozen_kv_mtp": "mtp"}
UNPRICED = ("ngram", "suffix", "medusa", "dflash", "dspark", "dfly", "uno")

Figure = Annotated[Number, Field(ge=0, le=1e15)]


class _Counters(Document):
    """vLLM's start with `spec_decode`, and the others are SGLang's. Both lengths count the bonus token."""

    spec_decode_acceptance_length: Figure = 0
    spec_decode_acceptance_rate: Figure = 0
    """The percentage of drafted tokens that were accepted."""
    spec_decode_num_drafts: Figure = 0
    spec_decode_draft_tokens: Figure = 0
    spec_decode_accepted_tokens: Figure = 0
    accept_length: Figure = 0
    speculative_num_steps: Figure = 0
    speculative_eagle_topk: Figure = 0

    @property
    def accepted_per_step(self) -> float:
        steps = self.spec_decode_num_drafts
        counted = steps and self.spec_decode_accepted_tokens and 1 + self.spec_decode_accepted_tokens / steps
        return round(self.spec_decode_acceptance_length or counted or self.accept_length, 3)

    @property
    def draft_tokens(self) -> int:
        if self.spec_decode_draft_tokens and self.spec_decode_num_drafts:
            return round(self.spec_decode_draft_tokens / self.spec_decode_num_drafts)
        if self.spec_decode_acceptance_rate >= 1 and self.accepted_per_step:
            return round((self.accepted_per_step - 1) / (self.spec_decode_acceptance_rate / 100))
        return round(self.speculative_num_steps)


def speculation_of(
    reading: Reading, where: str, fields: Mapping[str, Any], given: Mapping[str, Any], catalog: Catalog, chunk: float
) -> dict[str, Any] | None:
    """The run's `speculative`, or None for plain decoding. `chunk` is the tokens that reached the client at a time."""
    server = _sglang_server(where, fields)
    try:
        counters = _Counters.parse(picked({**server, **fields}, *_Counters.model_fields))
    except SpecError as error:
        raise within(where, error) from None
    algorithm = str(server.get("speculative_algorithm") or NO_DRAFTER).lower()
    is_shown = algorithm != NO_DRAFTER or bool(counters.accepted_per_step or counters.spec_decode_num_drafts)
    if given.get("drafter") == NO_DRAFTER:
        if is_shown:
            reading.warn(f"{where} shows speculative decoding, so drafter={NO_DRAFTER} does not apply to it.")
        given = {}
    elif not is_shown and not picked(given, *SETTINGS) and chunk > 1 and "speculative_algorithm" not in server:
        raise SpecError.at(
            "drafter",
            f"{where} has an inter-token latency {chunk:.1f} times its TPOT, as under speculative decoding. Give "
            f"{', '.join(SETTINGS)} beside the file, or drafter={NO_DRAFTER} if the server only streamed in chunks.",
        )
    if not is_shown and (not picked(given, *SETTINGS) or "speculative_algorithm" in server):
        return None
    _refuse_unpriced(where, counters, [algorithm, str(given.get("drafter"))])
    drafter = _sglang_drafter(server, algorithm, catalog)
    measured = {name: getattr(counters, name) for name in ("draft_tokens", "accepted_per_step")}
    values = {"drafter": drafter, **picked(given, *SETTINGS)} | {name: each for name, each in measured.items() if each}
    require(values, where, NEEDS)
    for name in (name for name in measured if given.get(name, values[name]) != values[name]):
        reading.warn(f"Where the file gives its own {name}, that is taken, not the one given beside it.")
    return values


def _sglang_server(where: str, fields: Mapping[str, Any]) -> Mapping[str, Any]:
    """The server's settings, which SGLang's benchmark saves with its result."""
    server = fields.get("server_info")
    if not isinstance(server, Mapping):
        return {}
    if "decode" in server:
        raise SpecError.at(FILE, f"{where} is of separate prefill and decode pools. Measure a server that does both.")
    return server


def _sglang_drafter(server: Mapping[str, Any], algorithm: str, catalog: Catalog) -> str | None:
    path = server.get("speculative_draft_model_path")
    if algorithm == "standalone":
        return key if (key := catalog_key(path)) in catalog.models else None
    # SGLang also runs prediction layers as EAGLE, so a checkpoint of its own could hold either.
    if algorithm == "eagle" and path in (None, server.get("model_path")):
        return "mtp"
    return SGLANG_DRAFTERS.get(algorithm)


def _refuse_unpriced(where: str, counters: _Counters, drafters: list[str]) -> None:
    if counters.speculative_eagle_topk > 1:
        cause = "drafted a tree of tokens, and only a chain is modelled. Run it with --speculative-eagle-topk 1"
    elif unpriced := [name for name in drafters if name in UNPRICED]:
        cause = f"drafted by {quoted(unpriced[0])}, which is not modelled. Run it with MTP, EAGLE or a draft model"
    else:
        return
    raise SpecError.at(FILE, f"{where} {cause}, or without speculation.")
