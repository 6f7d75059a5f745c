"""Reads a config's `quantization_config` into a format for each matrix. It changes bytes but never counts."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from costmodel.core.errors import listed, quoted
from costmodel.core.formats import MXFP4, Format, Scheme
from costmodel.models.hf.quantization.methods import NotUnderstood, Rules, rules_of
from costmodel.models.hf.quantization.names import HEAD_NAMES, NAMINGS, WRAPPED_BLOCKS, Naming
from costmodel.models.hf.quantization.patterns import Matcher, for_any_expert
from costmodel.models.layers import Linear
from costmodel.models.model import Block, Model, Quantization
from costmodel.models.work import UNSPLIT

_HEAD = -1  # in place of a block's index
_OUTSIDE_THE_DECODER = re.compile("vis(ion|ual)|image|audio|modal|projector|merger|mtp|nextn|draft")
_NEVER_QUANTIZED = re.compile(
    r"emb|norm|router|gate\b|conv|bias|sinks|A_log|\.D$|in_proj_\W*[ab]|(x|dt|weights|indexers|eh)_proj|per_layer"
    r"|in_proj_z|fc2_latent|output_layer"
)
"""Also the lesser parts of a joined matrix, which take the format of its largest."""


@dataclass(frozen=True)
class _Matrix:
    linear: Linear
    parts: list[list[str]]
    """The spellings of each part's name, within its block."""


def as_published(model: Model, document: Mapping[str, Any]) -> Model:
    """The decoder with the quantization that its config gives."""
    model_type = str(document.get("model_type"))
    if model_type == "gpt_oss":
        model = replace(model, usual_fp4=MXFP4)
    settings = document.get("quantization_config") or document.get("compression_config")
    if not settings:
        return model
    try:
        rules = rules_of(settings)
    except NotUnderstood as error:
        note = "The config's quantization is not recognised, so serving takes bf16 unless precision is given."
        warning = f"The config's {error} is not understood, so its weights are priced in bf16. Give precision."
        return replace(model, assumptions=(*model.assumptions, note), quantization_warnings=(warning,))
    quantization = _Modules(model, NAMINGS.get(model_type, Naming()), rules).quantization()
    unread = list(dict.fromkeys(rules.unread))
    warning = (
        "Parts of the config's quantization are not understood, so memory and speed may differ from this plan's: "
        f"{listed(unread, most=5)}."
    )
    return replace(model, quantization=quantization, quantization_warnings=(warning,) * bool(unread))


class _Modules:
    """A model's matrices under one config's rules. What cannot be applied is added to the rules' `unread`."""

    def __init__(self, model: Model, naming: Naming, rules: Rules) -> None:
        self._model, self._rules = model, rules

        @cache
        def matrices(block: Block) -> list[_Matrix]:
            linears = ((layer, linear) for layer in block for linear in layer.linears(UNSPLIT) if linear.quantized)
            return [_Matrix(linear, naming.parts(layer, linear)) for layer, linear in linears]

        self._blocks = dict(enumerate(map(matrices, model.blocks)))
        self._blocks[_HEAD] = [_Matrix(model.lm_head[-1].linears(UNSPLIT)[0], [list(HEAD_NAMES)])]
        self._ranked: list[tuple[str, Scheme | None]] = [(pattern, None) for pattern in rules.ignore] + rules.targets
        wrapped = any("language_model" in pattern for pattern, _ in self._ranked)
        self._roots = WRAPPED_BLOCKS if wrapped else naming.blocks.split()
        self._first_rule = self._match() if self._ranked else {}

    def quantization(self) -> Quantization | None:
        schemes, weights = [], Counter[tuple[Format, Format]]()
        for index, matrices in self._blocks.items():
            own = [(matrix.linear, scheme) for matrix in matrices if (scheme := self._scheme(index, matrix))]
            schemes.append(tuple((linear.name, scheme) for linear, scheme in own))
            for linear, scheme in own:
                weights[scheme.weights, scheme.activations] += int(linear.weights)
        if not weights and not self._rules.kv:
            self._rules.unread.append("it quantizes none of the decoder's matrices")
            return None
        commonest: tuple[Format, Format] = max(weights, key=weights.__getitem__, default=("bf16", "bf16"))
        return Quantization(*commonest, self._rules.kv, tuple(schemes))

    def _names(self, index: int, spellings: list[str]) -> list[str]:
        return spellings if index == _HEAD else [f"{root}.{index}.{name}" for root in self._roots for name in spellings]

    def _match(self) -> dict[str, int]:
        """For each name that any rule matches, the rank of the first."""
        matcher = Matcher(
            {
                index: self._names(index, list({name: 0 for each in matrices for part in each.parts for name in part}))
                for index, matrices in self._blocks.items()
            }
        )
        first_rule: dict[str, int] = {}
        seen = set()
        for rank, (written, scheme) in enumerate(self._ranked):
            pattern = for_any_expert(written)
            if pattern in seen:
                continue
            seen.add(pattern)
            names = matcher.matches(pattern)
            for name in names or ():
                # A head is quantized only where a target asks for it by name.
                if not scheme or name not in HEAD_NAMES or "head" in pattern or "embed_out" in pattern:
                    first_rule.setdefault(name, rank)
            if names is None:
                self._rules.unread.append(f"the pattern {quoted(written)}, which is invalid or too complex")
            elif not (names or _is_harmless(pattern, scheme) or matcher.is_past_the_last_block(pattern)):
                self._rules.unread.append(f"{quoted(written)}, which names no matrix that is priced")
        return first_rule

    def _scheme(self, index: int, matrix: _Matrix) -> Scheme | None:
        rules, first_rule = self._rules, self._first_rule
        spared = index == _HEAD or (rules.only_experts and self._model.experts and not matrix.linear.routed)
        default = None if spared else rules.default
        if not first_rule:
            return default
        ranks = ([first_rule[name] for name in self._names(index, part) if name in first_rule] for part in matrix.parts)
        schemes = [self._ranked[min(matched)][1] if matched else default for matched in ranks]
        if len(set(schemes)) > 1:
            rules.unread.append(f"the parts of the {matrix.linear.name} matrix differ in format, which vLLM refuses")
        return max(schemes, key=lambda scheme: (scheme or Scheme()).bytes_per_weight)


def _is_harmless(pattern: str, scheme: Scheme | None) -> bool:
    """Whether a rule that matches no priced matrix is about a module that is known to make no difference."""
    if scheme and "emb" in pattern:
        return bool(_OUTSIDE_THE_DECODER.search(pattern))
    return bool(_OUTSIDE_THE_DECODER.search(pattern) or _NEVER_QUANTIZED.search(pattern))
