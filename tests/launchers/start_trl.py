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
JOBS = {
    "DDP": {"layout": {"zero_stage": 0}},
    "LoRA, padded": PADDED | {"gpus": 1, "method": "lora", "lora_targets": "qv"},
    "QLoRA, 8-bit Adam": {"gpus": 1, "method": "qlora", "recipe": {"optimizer": "adamw_8bit"}},
    "some layers checkpointed": {"gpus": 1, "layout": {"recompute": "selective"}},
    "FSDP": {"layout": {"zero_stage": 3, "recompute": "full"}},
    "FSDP, LoRA": {"method": "lora", "layout": {"zero_stage": 3}},
    "FSDP, QLoRA": {"method": "qlora", "layout": {"zero_stage": 3}},
    "FSDP, pure bf16": {"recipe": {"master_weights": False}, "layout": {"zero_stage": 3}},
    "FSDP, 8-bit Adam": {"recipe": {"optimizer": "adamw_8bit"}, "layout": {"zero_stage": 3}},
    "HSDP": {"gpus": 4, "layout": {"zero_stage": 3, "zero_group": 2}},
    "ZeRO-0": {"stack": "deepspeed", "layout": {"zero_stage": 0}},
    "ZeRO-2, pure bf16": {"stack": "deepspeed", "recipe": {"master_weights": False}, "layout": {"zero_stage": 2}},
    "ZeRO-3, LoRA, hpZ": {"stack": "deepspeed", "gpus": 4, "method": "lora", "layout": {"zero_group": 2}},
    "ZeRO-3, offload": {
        "stack": "deepspeed",
        "recipe": {"offload": ["optimizer", "params"]},
        "layout": {"zero_stage": 3},
    },
    "Ulysses": {"stack": "deepspeed", "gpus": 4, "layout": {"cp": 2, "zero_stage": 2}},
}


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


def start_all():
    """Whether each command trained to its end."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _write_inputs(folder)
        environment = os.environ | {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "MODEL": str(folder / "model"),
            "DATASET": str(folder / "my data"),
            "HF_HOME": str(folder / "cache"),
            "HF_HUB_OFFLINE": "1",
            "DS_ACCELERATOR": "cpu",
        }
        for index, (title, changes) in enumerate(JOBS.items()):
            if os.environ.get("ONLY") and title not in os.environ["ONLY"].split(";"):
                continue
            spec = {key: value for key, value in (JOB | changes).items() if value is not None}
            command = estimate(spec)["launch"]["command"]
            run = subprocess.run(
                ["bash", "-c", f"{command} --use_cpu"],
                env=environment | {"OUTPUT": str(folder / f"output-{index}")},
                capture_output=True,
                text=True,
                timeout=900,
            )
            trained = run.returncode == 0 and "train_loss" in run.stdout
            print(f"{title}: trained" if trained else f"{title}: failed\n{command}\n{run.stderr[-9000:]}", flush=True)
            yield trained
