"""Training jobs whose commands are checked, and a command read back into its parts."""

import itertools
import json
import shlex
from dataclasses import dataclass

from costmodel.catalog.builtin import builtin_catalog

JOB = {"kind": "training", "hardware": "h100-sxm", "tokens": "20B", "seq_len": 4096, "global_batch": 256, "gpus": 64}
FINE_TUNE = {"tokens": None, "dataset": {"examples": 20_000, "mean_tokens": 700}, "global_batch": 32, "gpus": 8}
UNPACKED = FINE_TUNE | {"dataset": FINE_TUNE["dataset"] | {"packed": False, "epochs": 2}}
BOTH = {"offload": ["optimizer", "params"]}

LLAMA_8B, LLAMA_70B = {"model": "llama-3.1-8b", "gpus": 16}, {"model": "llama-3.1-70b", "gpus": 128}
PRETRAINED = [
    LLAMA_8B,
    LLAMA_70B,
    LLAMA_70B | {"gpus": 48, "global_batch": 120, "seq_len": 8192},
    LLAMA_70B | {"seq_len": 65_536, "global_batch": 32},
    LLAMA_70B | {"gpus": 32, "seq_len": 2500},
    {"model": "llama-3.1-405b", "gpus": 512, "seq_len": 8192},
    {"model": "qwen3-30b-a3b", "gpus": 16},
    {"model": "deepseek-v3", "gpus": 512, "global_batch": 1024},
    {"model": "gpt-oss-20b", "gpus": 16, "seq_len": 16_384},
    {"model": "llama-4-scout", "gpus": 128},
]
ONLY_IN_MEGATRON = [
    {"model": "mixtral-8x7b", "gpus": 32},
    {"model": "nemotron-h-56b", "gpus": 32},
    {"model": "nemotron-3-nano-30b-a3b", "gpus": 16},
    {"model": "qwen3-next-80b-a3b", "gpus": 64},
    {"model": "mistral-7b-v0.1", "gpus": 16, "seq_len": 32_768},
    {"model": {"params": "13B"}, "gpus": 12, "global_batch": 96},
]
RECIPES = [
    {"recipe": {"optimizer": "muon"}},
    {"recipe": {"optimizer": "adamw_8bit"}},
    {"recipe": {"offload": "optimizer"}},
    {"recipe": BOTH},
    {"recipe": {"offload": "activations"}},
    {"recipe": {"master_weights": False}},
    {"recipe": {"gradient_precision": "bf16"}},
    {"recipe": {"gradient_precision": "fp32"}},
    {"recipe": {"fused_loss": False, "compiled": True}},
    {"recipe": {"compiled": True}},
    {"precision": "fp16"},
    {"precision": "tf32"},
    {"precision": "fp4", "hardware": "b200"},
    {"document_tokens": 1000},
    {"layout": {"zero_stage": 1, "zero_group": 8, "tp": 1, "pp": 1, "cp": 1}},
    {"layout": {"zero_stage": 2}},
    {"layout": {"zero_stage": 3, "zero_group": 8}},
    {"layout": {"zero_stage": 3, "tp": 2}},
    {"layout": {"cp": 2}},
    {"layout": {"pp": 2, "vpp": 2}},
    {"layout": {"recompute": "selective", "micro_batch": 4}},
    FINE_TUNE,
    UNPACKED,
]
ADAPTERS = [
    {"method": "lora", "gpus": 1},
    {"method": "lora", "gpus": 2, "lora_rank": 64, "lora_targets": "qv"},
    {"method": "qlora", "gpus": 1, "hardware": "rtx-4090", "lora_targets": "attention", "seq_len": 2048},
    {"method": "qlora", "gpus": 2, "hardware": "l40s", "model": "llama-3.1-70b", "seq_len": 2048},
    {"method": "lora", "gpus": 8, "model": "llama-3.1-70b"},
]
STACKS = ("megatron", "fsdp", "deepspeed", "hf")


def _crossed(*choices):
    merged = (
        JOB | {key: value for part in parts for key, value in part.items()} for parts in itertools.product(*choices)
    )
    return [{key: value for key, value in spec.items() if value is not None} for spec in merged]


def _stacks(*names):
    return [{"stack": name} for name in names]


DPO = {"objective": "dpo", "dataset": {"examples": 10_000, "mean_tokens": 300}}


def usual_specs():
    """Every kind of layer, recipe and adapter, on the stacks that might run it."""
    precisions = [{"precision": "bf16"}, {"precision": "fp8"}]
    return [
        *_crossed(PRETRAINED, _stacks("megatron", "fsdp"), precisions),
        *_crossed(ONLY_IN_MEGATRON, _stacks("megatron"), precisions),
        *_crossed([LLAMA_70B], _stacks("megatron"), [{"hardware": "b200"}, {"hardware": "a100-sxm-80gb"}]),
        *_crossed([LLAMA_8B], _stacks(*STACKS), RECIPES),
        *_crossed([LLAMA_8B | FINE_TUNE], _stacks(*STACKS), ADAPTERS),
        *_crossed(
            [LLAMA_8B | FINE_TUNE | DPO], _stacks("hf", "deepspeed"), [{}, {"method": "lora"}, {"method": "qlora"}]
        ),
    ]


def catalog_specs():
    """Every model of the catalog, in full and with each kind of adapter."""
    models = [{"model": key} for key in builtin_catalog().models]
    roomy = [{"hardware": "b300", "seq_len": 1024, "gpus": 256, "global_batch": 1024}]
    tight = [{"hardware": "h100-sxm", "seq_len": 16_384, "gpus": 96, "global_batch": 192, "precision": "fp8"}]
    targets = [
        {"lora_targets": "all"},
        {"lora_targets": "attention", "dataset": UNPACKED["dataset"]},
        {"lora_targets": "qv"},
    ]
    return [
        *_crossed(models, roomy + tight, _stacks("megatron", "fsdp")),
        *_crossed(
            models,
            [FINE_TUNE | {"hardware": "b300", "seq_len": 1024, "gpus": 16, "method": "lora"}],
            _stacks("hf"),
            targets,
        ),
    ]


@dataclass(frozen=True)
class Line:
    environment: dict[str, str]
    torchrun: list[str]
    """Its own arguments, or Python's, up to and with the program's name."""
    arguments: list[str]

    @classmethod
    def of(cls, command):
        words = shlex.split(command)
        start = next(i for i, word in enumerate(words) if word in ("torchrun", "python"))
        end = next(i for i, word in enumerate(words) if word.endswith(".py") or words[i - 1] == "-m")
        return cls(dict(word.split("=") for word in words[:start]), words[start + 1 : end + 1], words[end + 1 :])

    @property
    def program(self):
        return self.torchrun[-1]

    @property
    def flags(self):
        return flags_of(self.arguments)


def flags_of(words):
    """Each flag's words, joined by spaces, or its JSON read. A bare flag is True."""
    values = {}
    for word in words:
        if word.startswith("--"):
            assert word[2:] not in values, f"{word} is given twice"
            latest = values[word[2:]] = []
        else:
            latest.append(word)
    texts = {name: " ".join(given) for name, given in values.items()}
    return {name: json.loads(text) if text.startswith("{") else text or True for name, text in texts.items()}
