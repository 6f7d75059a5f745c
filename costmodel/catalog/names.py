"""Finds the entry that a name stands for: by its key, its display name, or what people usually call it."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Generic, NamedTuple, TypeVar

from costmodel.catalog.entries import Accelerator, Cluster, ModelConfig
from costmodel.core.errors import SpecError, listed, quoted, suggestion

Named = TypeVar("Named", bound=Accelerator | Cluster | ModelConfig)

# A plan's frozen catalog holds only keys, so a plan that is waiting to run depends on a name keeping its meaning.
USUAL_HARDWARE_NAMES = {
    "v100-sxm-32gb": ("V100", "V100 32GB", "V100 SXM", "V100 SXM2"),
    "a100-sxm-40gb": ("A100 40GB",),
    "a100-sxm-80gb": ("A100", "A100 80GB", "A100 SXM", "A100 SXM4"),
    "a100-pcie-80gb": ("A100 PCIe", "A100 80GB PCIe"),
    "rtx-4090": ("4090",),
    "rtx-pro-6000": ("RTX PRO 6000 Blackwell",),
    "h100-sxm": ("H100", "H100 80GB", "H100 SXM5", "H100 SXM 80GB", "H100 80GB HBM3"),
    "h800-sxm": ("H800",),
    "h200-sxm": ("H200", "H200 141GB", "H200 SXM5"),
    "b200": ("B200 SXM",),
    "mi300x": ("MI300",),
    "tpu-v5e": ("v5e",),
    "tpu-v5p": ("v5p",),
    "tpu-v6e": ("v6e", "Trillium"),
    "tpu-v7": ("TPU7x", "Ironwood"),
    "trainium2": ("Trn2",),
}
USUAL_MODEL_NAMES = {
    "deepseek-v3": ("DeepSeek-R1", "DeepSeek-R1-0528", "DeepSeek-V3-0324", "DeepSeek-V3.1"),
    "deepseek-v3.2": ("DeepSeek-V3.2-Exp",),
    "gpt-j-6b": ("GPT-J",),
    "llama-3.1-70b": ("Llama-3.3-70B", "DeepSeek-R1-Distill-Llama-70B"),
    "llama-3.1-8b": ("DeepSeek-R1-Distill-Llama-8B",),
    "llama-4-maverick-fp8": ("Llama-4-Maverick-17B-128E-FP8",),
    "llama-4-scout": ("Llama-4-Scout-17B-16E",),
    "mistral-7b-v0.1": ("Mistral-7B",),
    "mistral-nemo-12b": ("Mistral-Nemo", "Mistral-Nemo-2407"),
    "mixtral-8x22b": ("Mixtral-8x22B-v0.1",),
    "mixtral-8x7b": ("Mixtral-8x7B-v0.1",),
    "olmo-2-7b": ("OLMo-2-1124-7B",),
    "qwen3-235b-a22b": ("Qwen3-235B",),
    "qwen3-30b-a3b": ("Qwen3-30B",),
    "qwen3-next-80b-a3b": ("Qwen3-Next-80B",),
}
"""Each is the same model, or one with the same layers and other weights."""

_MAKERS = {"nvidia", "tesla", "geforce", "amd", "instinct", "intel", "google", "meta"}
_TUNINGS = {"instruct", "chat", "it", "base", "pt", "hf"}
"""Words in a checkpoint's name that say how it was tuned or packed, and nothing of its shape."""


class Found(NamedTuple, Generic[Named]):
    entry: Named
    assumptions: list[str]
    """Says what was taken, where the name was not the entry's own."""


def aliases(entry: Accelerator | Cluster | ModelConfig) -> list[str]:
    """The names besides its key by which a spec can name this entry: its display name, then the usual ones."""
    usual = USUAL_MODEL_NAMES if isinstance(entry, ModelConfig) else USUAL_HARDWARE_NAMES
    return [name for name in (entry.name, *usual.get(entry.key, ())) if name]


def find(entries: Mapping[str, Named], name: str, *, field: str, noun: str) -> Found[Named]:
    """A key always wins, then an entry's own name however it is spelled, then a usual name.

    Each step looks at one entry at a time, so the few entries that a plan has frozen give the same answer as all.
    """
    if name in entries:
        return Found(entries[name], [])

    def matching(names: Callable[[Named], Iterable[str]], typed: list[str]) -> list[Named]:
        return [entry for entry in entries.values() if typed and typed in map(_words, names(entry))]

    whole, typed = _words(name), _words(name.rstrip("/").rpartition("/")[2])
    own = matching(lambda entry: [entry.key], whole) or matching(lambda entry: [entry.name], whole)
    untuned = [word for word in typed if word not in _TUNINGS]
    found = (
        own
        or matching(lambda entry: [entry.key, *aliases(entry)], typed)
        or matching(lambda entry: [entry.key, *aliases(entry)], untuned)
    )
    if len(found) == 1:
        entry = found[0]
        taken = f"{entry.name} ({entry.key})" if entry.name else entry.key
        return Found(entry, [] if own else [f"The {noun} {quoted(name)} is taken to be the catalog's {taken}."])

    found = found or [entry for entry in entries.values() if untuned and {*untuned} <= {*_words(entry.key)}]
    if len(found) > 1:
        keys = listed(sorted(repr(entry.key) for entry in found), most=12)
        raise SpecError.at(field, f"The {noun} {quoted(name)} could be any of several. Choose from {keys}.")
    raise SpecError.at(field, f"Unknown {noun} {quoted(name)}. {suggestion(name.rpartition('/')[2], entries)}")


def _words(name: str) -> list[str]:
    """The runs of letters and the numbers, so that `Llama3.1 70B` and `llama-3.1-70b` are the same."""
    return [word for word in re.findall(r"\d+(?:\.\d+)*|[^\W\d_]+", name.lower()) if word not in _MAKERS]
