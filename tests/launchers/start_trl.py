"""Runs TRL's commands as they are printed, on the CPU, with a tiny random Llama and a dataset made here."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import tokenizers
import transformers

from costmodel import estimate

CONFIG = {
    "model_type": "llama",
    "num_hidden_layers": 4,
    "hidden_size": 64,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "intermediate_size": 128,
    "vocab_size": 128,
}
JOB = {
    "kind": "training",
    "model": {"hf_config": CONFIG},
    "hardware": "h100-sxm",
    "tokens": 1024,
    "seq_len": 64,
    "global_batch": 8,
    "gpus": 2,
    "stack": "hf",
}
PADDED = {"tokens": None, "dataset": {"examples": 16, "mean_tokens": 30, "packed": False}}
DPO = PADDED | {"objective": "dpo"}
ON_EVERY_GPU = {"tp": 1, "pp": 1}
"""So small a model is fastest on one GPU, and the search would leave the others idle."""
SHARDED, DEEPSPEED = {"layout": {"zero_stage": 3}}, {"stack": "deepspeed"}
JOBS = [
    ("DistributedDataParallel torch.float32", {"layout": {"zero_stage": 0, "recompute": "selective"}}),
    ("PeftModelForCausalLM torch.float32", PADDED | {"gpus": 1, "method": "lora", "lora_targets": "qv"}),
    ("PeftModelForCausalLM torch.bfloat16", {"gpus": 1, "method": "qlora", "recipe": {"optimizer": "adamw_8bit"}}),
    ("FSDPLlamaForCausalLM(2,) torch.float32", {"layout": {"zero_stage": 3, "recompute": "full"}}),
    ("FSDPLlamaForCausalLM(2,) torch.bfloat16", SHARDED | {"recipe": {"master_weights": False}}),
    ("FSDPLlamaForCausalLM(2, 2) torch.float32", {"gpus": 4, "layout": {"zero_stage": 3, "zero_group": 2}}),
    ("FSDPPeftModelForCausalLM(2,) torch.float32", SHARDED | {"method": "lora"}),
    ("FSDPPeftModelForCausalLM(2,) torch.bfloat16", SHARDED | {"method": "qlora"}),
    ("DeepSpeedEngine", DEEPSPEED | {"layout": {"zero_stage": 0}}),
    ("DeepSpeedEngine", DEEPSPEED | {"recipe": {"master_weights": False}, "layout": {"zero_stage": 2}}),
    ("DeepSpeedEngine", DEEPSPEED | {"gpus": 4, "method": "lora", "layout": {"zero_group": 2}}),
    ("DeepSpeedEngine", DEEPSPEED | SHARDED | {"recipe": {"offload": ["optimizer", "params"]}}),
    ("DeepSpeedEngine", DEEPSPEED | {"gpus": 4, "layout": {"cp": 2, "zero_stage": 2}}),
    ("DistributedDataParallel torch.float32", DPO | {"layout": {"zero_stage": 0}}),
    ("FSDPLlamaForCausalLM(2,) torch.float32", DPO | {"layout": {"zero_stage": 3}}),
    ("PeftModelForCausalLM torch.float32", DPO | {"gpus": 1, "method": "lora"}),
    ("DeepSpeedEngine", DPO | DEEPSPEED | {"layout": {"zero_stage": 3}}),
]
"""What should run, with its mesh and the type of its trained weights, and the job."""


def _write_inputs(folder):
    words = [f"w{index}" for index in range(CONFIG["vocab_size"])]
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: i for i, word in enumerate(words)}, "w0"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="w1").save_pretrained(folder / "model")
    model = transformers.AutoModelForCausalLM.from_config(transformers.AutoConfig.for_model(**CONFIG))
    model.save_pretrained(folder / "model")
    (folder / "my data").mkdir()
    rows = (json.dumps({"text": " ".join(words[start : start + 20 + start % 21])}) for start in range(64))
    (folder / "my data" / "train.jsonl").write_text("\n".join(rows))
    (folder / "pairs").mkdir()
    parts = {"prompt": 0, "chosen": 10, "rejected": 20}
    pairs = (
        {name: " ".join(["", *words[start + at : start + at + 10]]) for name, at in parts.items()}
        for start in range(2, 18)
    )
    (folder / "pairs" / "train.jsonl").write_text("\n".join(map(json.dumps, pairs)))


def start_all():
    """Whether each command trained to its end."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _write_inputs(folder)
        environment = os.environ | {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "PYTHONPATH": str(Path(__file__).parent / "on_cpu"),
            "MODEL": str(folder / "model"),
            "DATASET": str(folder / "my data"),
            "HF_HOME": str(folder / "cache"),
            "HF_HUB_OFFLINE": "1",
            "DS_ACCELERATOR": "cpu",
        }
        for index, (engine, changes) in enumerate(JOBS):
            spec = {key: value for key, value in (JOB | changes).items() if value is not None}
            command = estimate(spec | {"layout": ON_EVERY_GPU | spec.get("layout", {})})["launch"]["command"]
            data = {"DATASET": str(folder / "pairs")} if "objective" in spec else {}
            run = subprocess.run(
                ["bash", "-c", command if "--deepspeed" in command or "--fsdp" in command else f"{command} --use_cpu"],
                env=environment | {"OUTPUT": str(folder / f"output-{index}")} | data,
                capture_output=True,
                text=True,
                timeout=900,
            )
            trained = run.returncode == 0 and f"ran {engine}" in run.stdout and "batch 8." in run.stdout
            failure = f"failed\n{command}\n{run.stdout[-1000:]}\n{run.stderr[-9000:]}"
            print(f"{changes}: {'trained' if trained else failure}", flush=True)
            yield trained
