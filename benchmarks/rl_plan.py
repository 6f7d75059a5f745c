"""An RL plan against a search for training the same model on the same GPUs, and its memory."""

from functools import partial
from statistics import median

from timing import cpu_s, peak_mb

import costmodel

STEP = {"steps": 500, "prompts_per_step": 512, "group_size": 16, "prompt_tokens": 500, "response_tokens": 4000}
SEQ_LEN, REPEATS = 16_384, 7
JOBS = {
    "Llama 3.1 8B on 16 GPUs": {"model": "llama-3.1-8b", "gpus": 16},
    "Qwen3 32B on 128": {"model": "qwen3-32b", "gpus": 128},
    "Qwen3 235B-A22B on 512": {"model": "qwen3-235b-a22b", "gpus": 512},
    "DeepSeek-V3 on 4,096": {"model": "deepseek-v3", "gpus": 4096},
    "Qwen3 32B by a deadline": {"model": "qwen3-32b", "deadline_days": 3},
    "DeepSeek-V3 by a deadline": {"model": "deepseek-v3", "deadline_days": 7},
}


def main() -> None:
    tokens = (
        STEP["steps"]
        * STEP["prompts_per_step"]
        * STEP["group_size"]
        * (STEP["prompt_tokens"] + STEP["response_tokens"])
    )
    for name, job in JOBS.items():
        shared = job | {"hardware": "h100-sxm"}
        rl = partial(
            costmodel.estimate, shared | STEP | {"kind": "rl", "max_tokens": SEQ_LEN, "rollout": {"gpus": "auto"}}
        )
        training = partial(costmodel.estimate, shared | {"kind": "training", "tokens": tokens, "seq_len": SEQ_LEN})
        # Each repeat times both, since the machine's speed drifts.
        pairs = [(cpu_s(rl, repeats=1), cpu_s(training, repeats=1)) for _ in range(REPEATS)]
        rl_s, searches = median(each for each, _ in pairs), median(each / training_s for each, training_s in pairs)
        print(f"{name}: {1000 * rl_s:.0f} ms, or {searches:.1f} training searches")
    print(f"Peak memory: {peak_mb():.0f} MB")


if __name__ == "__main__":
    main()
