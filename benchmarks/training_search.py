"""The training searches against single layouts in llm-analysis, and the search's memory at 131,072 GPUs."""

import logging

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
LAYOUTS_TIMED = 500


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

    return cpu_s(layouts) / LAYOUTS_TIMED


def main() -> None:
    for model in ("llama-3.1-405b", "deepseek-v3"):
        for size in ({"gpus": 131072}, {"deadline_days": 5}):
            costmodel.estimate(JOB | size | {"model": model, "global_batch": 16384})
    costmodel.estimate(JOB | {"model": "deepseek-v3", "global_batch": 15360, "deadline_days": 30})
    print(f"Peak memory, with searches of 131,072 GPUs and beyond: {peak_mb():.0f} MB")

    layout_s = llm_analysis_layout_s()
    print(f"One layout in llm-analysis: {1000 * layout_s:.2f} ms")
    for name, size in (("Search on 2,048 GPUs", {"gpus": 2048}), ("Search for a deadline", {"deadline_days": 30})):
        search_s = cpu_s(lambda size=size: costmodel.estimate(JOB | size))
        print(f"{name}: {1000 * search_s:.0f} ms, or {search_s / layout_s:.0f} of those layouts")


if __name__ == "__main__":
    main()
