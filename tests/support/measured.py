"""Small files of measured runs, and jobs to plan beside them."""

import costmodel

CLUSTER = "dgx-h100"
LAYOUT = {"tp": 1, "pp": 1, "vpp": 1, "cp": 1, "micro_batch": 1, "zero_stage": 3, "recompute": "none"}
SETTINGS = {"model": "llama-3.1-8b", "precision": "bf16", "seq_len": 4096} | LAYOUT


def training(gpus=8, **changes):
    job = {"model": "llama-3.1-8b", "tokens": "1T", "seq_len": 4096, "gpus": gpus, "global_batch": 8 * gpus}
    return {"kind": "training", "hardware": CLUSTER, **job, "layout": LAYOUT} | changes


def serving(users=32, **changes):
    job = {"model": "llama-3.1-8b", "input_tokens": 1000, "output_tokens": 200, "gpus": 1, "stack": "vllm"}
    return {"kind": "inference", "hardware": CLUSTER, **job, "load": {"concurrency": users}} | changes


def collective(message_bytes, gpus=16):
    job = {"collective": "all_reduce", "gpus": gpus, "message_bytes": message_bytes}
    return {"kind": "collective", "hardware": CLUSTER, **job}


def steps_csv(slowdown, sizes=(8, 16, 32)):
    """A cluster on which every step takes this many times the built-in prediction. `SETTINGS` go beside it."""
    rows = [f"{n},{8 * n},{slowdown * costmodel.estimate(training(n))['step_time_s']:.6f}\n" for n in sizes]
    return "gpus,global_batch,step_time_s\n" + "".join(rows)


# 200 requests of 1,000 tokens in and 201 out, by 10 users: each takes 0.1 s and then 200 × 7 ms, so 30 s in all.
VLLM = {
    "date": "20250301-120000",
    "endpoint_type": "openai",
    "model_id": "meta-llama/Llama-3.1-8B",
    "num_prompts": 200,
    "request_rate": "inf",
    "max_concurrency": 10,
    "duration": 30.0,
    "completed": 200,
    "total_input_tokens": 200_000,
    "total_output_tokens": 40_200,
    "output_throughput": 1340.0,
    "mean_ttft_ms": 100.0,
    "mean_tpot_ms": 7.0,
    "mean_itl_ms": 7.0,
}

# On 2 ranks an all-reduce's bus bandwidth is its size over its time.
NCCL_ROWS = """\
#                                                              out-of-place                       in-place
#       size         count      type   redop    root     time   algbw   busbw #wrong     time   algbw   busbw #wrong
#        (B)    (elements)                               (us)  (GB/s)  (GB/s)            (us)  (GB/s)  (GB/s)
           0             0     float     sum      -1     0.20    0.00    0.00      0     0.20    0.00    0.00      0
        1024           256     float     sum      -1    12.80    0.08    0.08      0    12.00    0.09    0.09      0
  1073741824     268435456     float     sum      -1   3200.0  335.54  335.54      0   3100.0  346.37  346.37      0
# Out of bounds values : 0 OK
# Avg bus bandwidth    : 113.68
"""
NCCL = f"""\
# Collective test starting: all_reduce_perf
# nThread 1 nGpus 1 minBytes 0 maxBytes 1073741824 step: 2(factor) warmup iters: 5 iters: 20
# Using devices
#  Rank  0 Group  0 Pid    101 on     node-a device  0 [0x18] NVIDIA H100 80GB HBM3
#  Rank  1 Group  0 Pid    102 on     node-a device  1 [0x2a] NVIDIA H100 80GB HBM3
{NCCL_ROWS}# Collective test concluded: all_reduce_perf
"""
