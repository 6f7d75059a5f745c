"""The training searches against single layouts in llm-analysis, and the search's memory at 131,072 GPUs."""

import logging
from functools import partial
from statistics import median

from timing import cpu_s, peak_mb

import costmodel

JOB = {
    "kind": "training",
    "model": "llama-3.1-70b",
    "hardware": "h100-sxm",
    "tokens": "15T",
    "seq_len": 8192,
    "global_batch": 2048,
}
OPEN_BATCH = {"global_batch": None}
DEEPSEEK = {"model": "deepseek-v3", "seq_len": 4096, "deadline_days": 30}
SEARCHES = {
    "Llama 3.1 70B on 2,048 GPUs": {"gpus": 2048},
    "The same, with no batch": {"gpus": 2048} | OPEN_BATCH,
    "Its deadline": {"deadline_days": 30},
    "Its deadline, with no batch": {"deadline_days": 30} | OPEN_BATCH,
    "DeepSeek-V3's deadline, at its own batch": DEEPSEEK | {"global_batch": 15360},
    "DeepSeek-V3's deadline, with no batch": DEEPSEEK | OPEN_BATCH,
    "Kimi K2's budget, with no batch": {"model": "kimi-k2", "seq_len": 4096, "budget_usd": "30M"} | OPEN_BATCH,
}
LAYOUTS_TIMED = 500
REPEATS = 9


def llm_analysis_layout_s() -> float:
    from llm_analysis.analysis import ActivationRecomputation, DSZeRO, LLMAnalysis
    from llm_analysis.config import ModelConfig, ParallelismConfig, get_gpu_config_by_name

    logging.disable()  # its logging would otherwise be most of its time
    # It refuses an MLP of 3.5 times the hidden size, so it keeps its own 4. That does not change its work.
    model = ModelConfig("llama", 80, 64, 8192, 128256, 8192, num_key_value_heads=8)
    gpu = get_gpu_config_by_name("h100-sxm-80gb")

    def layouts() -> None:
        for _ in range(LAYOUTS_TIMED):
            LLMAnalysis(model, gpu, parallelism_config=ParallelismConfig(tp_size=8, pp_size=4, dp_size=64)).training(
                batch_size_per_gpu=1,
                global_batch_size=2048,
                seq_len=8192,
                total_num_tokens=15 * 10**12,
                activation_recomputation=ActivationRecomputation.FULL,
                ds_zero=DSZeRO.STAGE_1,
            )

    return cpu_s(layouts, repeats=1) / LAYOUTS_TIMED


def main() -> None:
    for model in ("llama-3.1-405b", "deepseek-v3"):
        for size in ({"gpus": 131072}, {"deadline_days": 5}):
            costmodel.estimate(JOB | size | {"model": model, "global_batch": 16384})
    for search in SEARCHES.values():
        costmodel.estimate(JOB | search)
    print(f"Peak memory, with the searches below and those of 131,072 GPUs: {peak_mb():.0f} MB")

    for name, search in SEARCHES.items():
        # Each repeat times both, since the machine's speed drifts.
        run = partial(costmodel.estimate, JOB | search)
        pairs = [(cpu_s(run, repeats=1), llm_analysis_layout_s()) for _ in range(REPEATS)]
        search_s, layouts = median(each for each, _ in pairs), median(each / layout_s for each, layout_s in pairs)
        print(f"{name}: {1000 * search_s:.0f} ms, or {layouts:,.0f} layouts in llm-analysis")


if __name__ == "__main__":
    main()
