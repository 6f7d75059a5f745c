"""Real fine-tuning steps under the Hugging Face Trainer on one GPU, beside the cost model's estimates.

`measure` needs the GPU, torch, transformers, accelerate and peft, and prints a JSON line for each run.
`compare FILE ACCELERATOR` needs only the cost model, and prints those lines as a table.
"""

import argparse
import json
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from dataclasses import asdict, dataclass
from importlib.metadata import version
from itertools import pairwise
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

MODELS = Path(__file__).parents[1] / "costmodel" / "data" / "models.json"
WARM_UP_STEPS, TIMED_STEPS = 3, 10
LORA_RANK = 16
GIB = 2**30


@dataclass(frozen=True)
class Run:
    model: str
    method: str
    micro_batch: int
    seq_len: int
    recompute: str = "none"
    micro_batches: int = 1
    master_weights: bool = True

    def spec(self, accelerator: str) -> dict[str, Any]:
        return {
            "kind": "training",
            "model": self.model,
            "hardware": accelerator,
            "gpus": 1,
            "tokens": "1B",
            "seq_len": self.seq_len,
            "global_batch": self.micro_batch * self.micro_batches,
            "method": self.method,
            **({"lora_rank": LORA_RANK} if self.method == "lora" else {}),
            "stack": "hf",
            # The Trainer alone makes whole logits. It is TRL that fuses the loss.
            "recipe": {"master_weights": self.master_weights, "fused_loss": False},
            "layout": {"tp": 1, "pp": 1, "zero_stage": 0, "micro_batch": self.micro_batch, "recompute": self.recompute},
        }


RUNS = [
    Run("llama-3.2-1b", "full", 4, 2048),
    Run("llama-3.2-1b", "full", 4, 2048, "full"),
    Run("llama-3.2-1b", "lora", 1, 512),
    Run("llama-3.2-1b", "lora", 8, 1024),
    Run("qwen3-0.6b", "full", 2, 4096, micro_batches=4),
    Run("phi-3-mini-128k", "full", 2, 2048, "full"),
    Run("qwen2-7b", "lora", 2, 1024, micro_batches=4),
    Run("llama-2-7b", "lora", 8, 512, "full"),
    Run("llama-3.1-8b", "lora", 1, 2048),
    Run("llama-3.1-8b", "lora", 4, 2048, "full"),
    Run("llama-3.1-8b", "lora", 1, 16384, "full"),
    Run("llama-3.1-8b", "full", 2, 2048, "full", master_weights=False),
]


def random_model(run: Run) -> Any:
    """In the types that the plan's launch command asks for."""
    import torch
    from peft import LoraConfig, get_peft_model
    from transformers import AutoConfig, AutoModelForCausalLM

    config = next(entry["hf_config"] for entry in json.loads(MODELS.read_text()) if entry["key"] == run.model)
    dtype = torch.float32 if run.method == "full" and run.master_weights else torch.bfloat16
    with torch.device("cuda"):
        model = AutoModelForCausalLM.from_config(AutoConfig.for_model(**config), dtype=dtype)
    if run.method == "full":
        return model
    adapters = LoraConfig(task_type="CAUSAL_LM", r=LORA_RANK, lora_alpha=2 * LORA_RANK, target_modules="all-linear")
    return get_peft_model(model, adapters)


def measure(run: Run) -> dict[str, Any]:
    import torch
    from transformers import Trainer, TrainerCallback, TrainingArguments

    ends_s = []

    class Clock(TrainerCallback):
        def on_step_end(self, *_: Any, **__: Any) -> None:
            torch.cuda.synchronize()
            ends_s.append(time.perf_counter())

    torch.manual_seed(0)
    model, steps = random_model(run), WARM_UP_STEPS + TIMED_STEPS
    sequences = torch.randint(model.config.vocab_size, (steps * run.micro_batch * run.micro_batches, run.seq_len))
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    with TemporaryDirectory() as folder, redirect_stdout(sys.stderr):
        arguments = TrainingArguments(
            folder,
            max_steps=steps,
            per_device_train_batch_size=run.micro_batch,
            gradient_accumulation_steps=run.micro_batches,
            gradient_checkpointing=run.recompute == "full",
            bf16=run.master_weights,
            save_strategy="no",
            disable_tqdm=True,
        )
        examples = [{"input_ids": tokens, "labels": tokens} for tokens in sequences]
        Trainer(model, arguments, train_dataset=examples, callbacks=[Clock()]).train()
    times_s = [end - start for start, end in pairwise(ends_s[WARM_UP_STEPS - 1 :])]
    free_bytes, total_bytes = torch.cuda.mem_get_info()
    context_bytes = total_bytes - free_bytes - torch.cuda.memory_reserved()
    return {
        "run": asdict(run),
        "step_time_s": round(median(times_s), 4),
        "step_time_range_s": [round(min(times_s), 4), round(max(times_s), 4)],
        "allocated_gib": round(torch.cuda.max_memory_allocated() / GIB, 2),
        "memory_gib": round((torch.cuda.max_memory_reserved() + context_bytes) / GIB, 2),
        "card": torch.cuda.get_device_name(),
        "versions": {name: version(name) for name in ("torch", "transformers", "accelerate", "peft")},
    }


def measure_all() -> None:
    """Each run has a process of its own, so that none inherits another's cached memory."""
    with ProcessPoolExecutor(max_workers=1, max_tasks_per_child=1) as pool:
        for run in RUNS:
            job = pool.submit(measure, run)
            if error := job.exception():
                print(f"{run} failed: {error!r}", file=sys.stderr)
            else:
                print(json.dumps(job.result()), flush=True)


def compare(file: Path, accelerator: str) -> None:
    import costmodel

    errors: dict[str, list[float]] = {"step_time_s": [], "allocated_gib": [], "memory_gib": []}
    held = {"step_time_s": 0, "memory_gib": 0}
    print("| Model | Method | Batch | Checkpointing | Step, s | Error | Tensors, GiB | Error | Card, GiB | Error |")
    print("|---|---|---|---|" + "---:|" * 6)
    for measured in map(json.loads, file.read_text().splitlines()):
        run = Run(**measured["run"])
        plan: dict[str, Any] = dict(costmodel.estimate(run.spec(accelerator)))
        plan["allocated_gib"] = plan["memory_gib"] - plan["memory_breakdown_gib"]["runtime"]
        cells = [
            f"`{run.model}`",
            run.method + ("" if run.master_weights else ", pure bf16"),
            f"{run.micro_batches} × " * (run.micro_batches > 1) + f"{run.micro_batch} × {run.seq_len:,}",
            "Yes" if run.recompute == "full" else "No",
        ]
        for name, found in errors.items():
            found.append(plan[name] / measured[name] - 1)
            cells += [f"{measured[name]:.{3 if name == 'step_time_s' else 1}f}", f"{found[-1]:+.0%}"]
        for name in held:
            held[name] += plan["ranges"][name]["low"] <= measured[name] <= plan["ranges"][name]["high"]
        print(f"| {' | '.join(cells)} |")
    for name, found in errors.items():
        within = f", within the range in {held[name]} of {len(found)}" if name in held else ""
        print(f"{name}: median error {median(map(abs, found)):.1%}, bias {median(found):+.1%}{within}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("measure")
    comparing = commands.add_parser("compare")
    comparing.add_argument("file", type=Path)
    comparing.add_argument("accelerator", help="The card's key in the catalog, such as h100-sxm.")
    arguments = parser.parse_args()
    if arguments.command == "measure":
        measure_all()
    else:
        compare(arguments.file, arguments.accelerator)


if __name__ == "__main__":
    main()
