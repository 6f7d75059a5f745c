"""Turns each quantization method's settings into rules: which modules are spared, and the scheme of the others."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from costmodel.core.errors import quoted
from costmodel.core.formats import BYTES_PER_VALUE, MXFP4, NVFP4, Format, Scheme, grouped_integers
from costmodel.models.hf.reader import MAX_DIMENSION

Settings = Mapping[str, Any]

_IGNORE_KEYS = (
    "ignore", "exclude", "exclude_modules", "ignored_layers", "modules_to_not_convert", "llm_int8_skip_modules"
)  # fmt: skip
_TARGET_KEYS = ("quantized_layers", "layer_quant_config", "modules_in_block_to_quantize")
_MAY_CHANGE_BYTES = re.compile("expert|moe|spars|layer|module|extra_config")
_FORMATS: dict[str, Format] = {"int4": "int4", "int8": "int8", "float4": "fp4", "float8": "fp8"}
_FP8 = Scheme("fp8", "fp8")
_SMALLEST_EXPERT_GROUP = 32  # vLLM halves an AWQ or GPTQ expert's groups, down to this, until they fit its shard


class NotUnderstood(Exception):
    """A setting that cannot be priced. The message names it."""


@dataclass
class Rules:
    """A module that `ignore` names stays unquantized. The first of `targets` decides any other, or else `default`."""

    default: Scheme | None = None
    ignore: list[str] = field(default_factory=list)
    targets: list[tuple[str, Scheme | None]] = field(default_factory=list)
    only_experts: bool = False
    kv: Format | None = None
    unread: list[str] = field(default_factory=list)

    def attempt(self, read: Callable[..., Scheme | None], *settings: Any) -> Scheme | None:
        """One scheme that is not understood leaves its modules unquantized, and the others as they are."""
        try:
            return read(*settings)
        except NotUnderstood as error:
            self.unread.append(str(error))
            return None

    def names(self, key: str, value: object) -> list[str]:
        entries = value if isinstance(value, list) else [] if value is None else [value]
        if not all(isinstance(entry, str) for entry in entries):
            self.unread.append(f"{key} {quoted(value)}")
        return [entry for entry in entries if isinstance(entry, str)]


def rules_of(config: object) -> Rules:
    """Raises `NotUnderstood`. ModelOpt's own file nests its settings, and names no method."""
    settings = _mapping("quantization_config", config)
    settings = {**settings, **_mapping("quantization", settings.get("quantization"))}
    method = str(settings.get("quant_method")).lower()
    if method.startswith("modelopt") or "quant_algo" in settings:
        rules = _modelopt(settings)
    elif settings.get("config_groups") or method.replace("_", "-") == "compressed-tensors":
        rules = _config_groups(settings)
    elif method == "bitsandbytes" or settings.get("load_in_4bit") or settings.get("load_in_8bit"):
        rules = Rules(_bitsandbytes(settings))
    elif method in _METHODS:
        rules = _METHODS[method](settings)
    elif str(settings.get("bits")) in ("4", "8"):
        rules = _gptq(settings)
        rules.unread.append(f"quant_method {quoted(settings.get('quant_method'))}, which is taken for GPTQ")
    else:
        raise NotUnderstood(f"quant_method {quoted(settings.get('quant_method'))}")
    rules.ignore += [name for key in _IGNORE_KEYS for name in rules.names(key, settings.get(key))]
    rules.unread += [
        quoted(key)
        for key, value in settings.items()
        if value and _MAY_CHANGE_BYTES.search(str(key)) and key not in (*_IGNORE_KEYS, *_TARGET_KEYS)
    ]
    return rules


def _mapping(key: str, value: object) -> Settings:
    if not isinstance(value, Mapping | None):
        raise NotUnderstood(f"{key} {quoted(value)}")
    return value or {}


def _format(kind: object, bits: object) -> Format:
    if f"{kind}{bits}" not in _FORMATS:
        raise NotUnderstood(f"{quoted(bits)} bits of type {quoted(kind)}")
    return _FORMATS[f"{kind}{bits}"]


def _size(key: str, value: object) -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,8}(\.0)?", str(value)) or float(str(value)) > MAX_DIMENSION:
        raise NotUnderstood(f"{key} {quoted(value)}")
    return int(float(str(value)))


def _scheme(weights: Format, activations: Format, group: object, *, zero_points: bool = False) -> Scheme:
    """Floats in groups have a one-byte scale. A shard must be whole groups, but engines pad MXFP4 experts."""
    if group is None and weights == "fp4":
        group = NVFP4.group_inputs
    if group is None or str(group) in ("-1", "0"):
        return Scheme(weights, activations)
    size = _size("group_size", group)
    if weights in ("int4", "int8"):
        scheme = grouped_integers(weights, size, zero_points=zero_points)
    else:
        scheme = Scheme(weights, scale_bytes=1, group_inputs=size)
    return replace(scheme, activations=activations, shard_unit=size, expert_shard_unit=1 if scheme == MXFP4 else size)


def _in_blocks(scheme: Scheme, key: str, block: object) -> Scheme:
    """Each block of outputs × inputs has an fp32 scale."""
    if block is None:
        return scheme
    sides = block.split("x") if isinstance(block, str) else block
    if not (isinstance(sides, list) and len(sides) == 2):
        raise NotUnderstood(f"{key} {quoted(block)}")
    outputs, inputs = (_size(key, side) for side in sides)
    return Scheme(scheme.weights, scheme.activations, BYTES_PER_VALUE["fp32"], inputs, outputs, inputs, inputs)


def _config_groups(settings: Settings) -> Rules:
    """compressed-tensors, whose layout ModelOpt also writes. A name outranks a pattern, and that the class `Linear`."""
    rules = Rules()
    for name, value in _mapping("config_groups", settings.get("config_groups")).items():
        group = _mapping(f"config_groups {quoted(name)}", value)
        scheme = rules.attempt(_group_scheme, group)
        targets = rules.names("targets", group.get("targets")) or ["Linear"]
        rules.targets += [(target, scheme) for target in targets if target != "Linear"]
        if "Linear" in targets:
            rules.default = rules.default or scheme
    rules.targets.sort(key=lambda target: target[0].startswith("re:"))
    _read_kv(rules, settings)
    return rules


def _group_scheme(group: Settings) -> Scheme | None:
    weights, inputs = (_mapping(key, group.get(key)) for key in ("weights", "input_activations"))
    if not weights:
        return None
    scheme = _scheme(
        _format(weights.get("type", "int"), weights.get("num_bits")),
        _format(inputs.get("type", "int"), inputs.get("num_bits")) if inputs else "bf16",
        weights.get("group_size"),
        zero_points=weights.get("symmetric") is False,
    )
    return _in_blocks(scheme, "block_structure", weights.get("block_structure"))


def _read_kv(rules: Rules, settings: Settings) -> None:
    """vLLM takes the KV type from compressed-tensors and from ModelOpt, and from no other method."""
    asked = settings.get("kv_cache_scheme") or settings.get("kv_cache_quant_algo")
    name = f"{asked.get('type')}{asked.get('num_bits')}" if isinstance(asked, Mapping) else str(asked).lower()
    if name in ("fp8", "float8"):
        rules.kv = "fp8"
    elif name in ("nvfp4", "float4"):
        rules.kv = "fp4"
        rules.unread.append("the scales of the fp4 KV cache, which add an eighth to it")
    elif asked and name != "none":
        rules.unread.append(f"the KV cache's type {quoted(asked)}")


_MODELOPT: dict[str, tuple[Format, Format, int | None]] = {
    "FP8": ("fp8", "fp8", None),
    "FP8_PER_CHANNEL_PER_TOKEN": ("fp8", "fp8", None),
    "W8A16_FP8": ("fp8", "bf16", None),
    "MXFP8": ("fp8", "fp8", 32),
    "NVFP4": ("fp4", "fp4", 16),
    "NVFP4_AWQ": ("fp4", "fp4", 16),
    "W4A16_NVFP4": ("fp4", "bf16", 16),
    "W4A8_NVFP4_FP8": ("fp4", "fp8", 32),
    "W4A8_MXFP4_FP8": ("fp4", "fp8", 32),
    "W4A16_AWQ": ("int4", "bf16", 128),
    "W4A8_AWQ": ("int4", "fp8", 128),
    "W8A16": ("int8", "bf16", None),
    "W8A8_SQ_PER_CHANNEL": ("int8", "int8", None),
}
"""Each `quant_algo`'s weights, activations and usual group size."""


def _modelopt(settings: Settings) -> Rules:
    algorithm, layers = str(settings.get("quant_algo")).upper(), settings.get("quantized_layers")
    if settings.get("config_groups") and not layers and algorithm != "FP8_PB_WO":
        return _config_groups(settings)
    rules = Rules(None if layers else _modelopt_scheme(settings))
    for name, layer in _mapping("quantized_layers", layers).items():
        rules.targets.append((str(name), rules.attempt(_modelopt_scheme, layer)))
    _read_kv(rules, settings)
    return rules


def _modelopt_scheme(value: object) -> Scheme | None:
    settings = _mapping("quantized_layers", value)
    algorithm = str(settings.get("quant_algo")).upper()
    if algorithm == "NONE":
        return None
    if algorithm == "FP8_PB_WO":
        return _in_blocks(_FP8, "quant_algo", [128, 128])
    if algorithm not in _MODELOPT:
        raise NotUnderstood(f"quant_algo {quoted(settings['quant_algo'])}")
    weights, activations, group = _MODELOPT[algorithm]
    group = group and (settings.get("group_size") or group)
    return _scheme(weights, activations, group, zero_points=bool(settings.get("has_zero_point")))


def _packed_integers(settings: Settings) -> Scheme:
    """AWQ and GPTQ. GPTQ's files hold zero points even where they are symmetric."""
    weights = _format("int", settings.get("bits", settings.get("w_bit")))
    group = settings.get("group_size", settings.get("q_group_size", 128))
    scheme = _scheme(weights, "bf16", group, zero_points=settings.get("zero_point") is not False)
    return replace(scheme, expert_shard_unit=min(scheme.group_inputs, _SMALLEST_EXPERT_GROUP))


def _gptq(settings: Settings) -> Rules:
    """`dynamic` maps regular expressions to other settings, or after `-:` to none."""
    rules, scheme = Rules(), _packed_integers(settings)
    usual = {key: settings[key] for key in ("bits", "group_size") if key in settings}
    for key, changes in _mapping("dynamic", settings.get("dynamic")).items():
        pattern, changed = str(key), {**usual, **_mapping("dynamic", changes)}
        own = None if pattern.startswith("-:") else rules.attempt(_packed_integers, changed)
        rules.targets.append((f"re:{re.sub(r'^[-+]:', '', pattern)}", own))
    listed = settings.get("modules_in_block_to_quantize") or []
    for entry in listed if isinstance(listed, list) else [listed]:
        rules.targets += [(name, scheme) for name in rules.names("modules_in_block_to_quantize", entry)]
    rules.targets += [("lm_head", scheme)] * (settings.get("lm_head") is True)
    return replace(rules, default=None if listed else scheme)


def _bitsandbytes(settings: Settings) -> Scheme:
    """Each 64 4-bit weights have an fp32 scale, or a one-byte one with an fp32 scale for each 256 of those."""
    if settings.get("load_in_8bit") or settings.get("_load_in_8bit"):
        return Scheme("int8", shard_unit=None, expert_shard_unit=None)
    scale_bytes = 1 + 4 / 256 if settings.get("bnb_4bit_use_double_quant") else 4
    return Scheme("int4", scale_bytes=scale_bytes, group_inputs=64, shard_unit=None, expert_shard_unit=None)


def _quark(settings: Settings) -> Rules:
    rules = Rules(_quark_scheme(settings.get("global_quant_config")))
    for name, layer in _mapping("layer_quant_config", settings.get("layer_quant_config")).items():
        rules.targets.append((str(name), rules.attempt(_quark_scheme, layer)))
    return rules


def _quark_scheme(value: object) -> Scheme | None:
    weights, inputs = (_mapping(key, _mapping("Quark's config", value).get(key)) for key in ("weight", "input_tensors"))
    if not weights:
        return None
    scheme = _scheme(
        _quark_format(weights),
        _quark_format(inputs) if inputs else "bf16",
        weights.get("group_size"),
        zero_points=weights.get("symmetric") is False,
    )
    return _in_blocks(scheme, "block_size", weights.get("block_size"))


def _quark_format(tensor: Settings) -> Format:
    """Its types are written as `fp8_e4m3`, `fp4` or `uint4`."""
    found = re.match(r"u?(int|fp)([0-9]{1,2})", str(tensor.get("dtype")))
    if not found:
        raise NotUnderstood(f"dtype {quoted(tensor.get('dtype'))}")
    return _format(found[1].replace("fp", "float"), int(found[2]))


_METHODS: dict[str, Callable[[Settings], Rules]] = {
    "awq": lambda settings: Rules(_packed_integers(settings)),
    "fbgemm_fp8": lambda settings: Rules(_FP8),
    "fp8": lambda settings: Rules(_in_blocks(_FP8, "weight_block_size", settings.get("weight_block_size"))),
    "gptq": _gptq,
    "mxfp4": lambda settings: Rules(_scheme("fp4", "bf16", MXFP4.group_inputs), only_experts=True),
    "mxfp8": lambda settings: Rules(_scheme(*_MODELOPT["MXFP8"])),
    "nvfp4": lambda settings: Rules(_scheme(*_MODELOPT["NVFP4"]), only_experts=True),
    "quark": _quark,
}
