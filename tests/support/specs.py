"""Small inputs that plan quickly."""

TRAINING = {
    "kind": "training",
    "model": "llama-3.2-1b",
    "hardware": "h100-sxm",
    "tokens": "1T",
    "seq_len": 2048,
    "global_batch": 64,
    "gpus": 8,
    "layout": {"tp": 1, "pp": 1, "cp": 1},
}
FINE_TUNE = {
    "kind": "training",
    "model": "llama-3.2-1b",
    "hardware": "h100-sxm",
    "dataset": {"examples": "100k", "mean_tokens": 300, "packed": False},
    "method": "lora",
    "stack": "trl",
    "gpus": 1,
}
SERVING = {
    "kind": "inference",
    "model": "llama-3.2-1b",
    "hardware": "h100-sxm",
    "input_tokens": 1000,
    "output_tokens": 100,
    "gpus": 1,
}
SIZED = {key: value for key, value in SERVING.items() if key != "gpus"} | {"load": {"requests_per_s": 300}}
POOLS = SERVING | {"gpus": 5, "layout": {"tp": 1}, "prefill": {"gpus": 2, "layout": {"tp": 2}}}
OFFLINE = SERVING | {"load": {"requests": "100M"}}
RL = {
    "kind": "rl",
    "model": "llama-3.2-1b",
    "hardware": "h100-sxm",
    "steps": 1000,
    "prompts_per_step": 64,
    "group_size": 8,
    "prompt_tokens": 200,
    "response_tokens": 500,
    "max_tokens": 2048,
    "gpus": 8,
}
PROJECT = {
    "kind": "project",
    "max_gpus": 64,
    "stages": [
        {"name": "pre-train", "spec": TRAINING},
        {"name": "evaluation", "spec": OFFLINE, "runs": 2, "after": ["pre-train"]},
        {"name": "service", "spec": SERVING, "days": 30, "after": ["evaluation"]},
    ],
}
CHAIN = {"kind": "chain", "dims": [10, 100, 5, 50]}
EVERY_KIND = [
    TRAINING,
    SERVING,
    CHAIN,
    {"kind": "model", "model": "llama-3.2-1b"},
    {"kind": "matmul", "hardware": "h100-sxm", "m": 4096, "n": 4096, "k": 4096},
    {"kind": "collective", "hardware": "h100-sxm", "collective": "all_reduce", "gpus": 8, "message_bytes": "1GB"},
    {"kind": "precision", "values": [1, 0.001, 1e6], "precision": "fp16"},
    RL,
    PROJECT,
]

TINY_CONFIG = {
    "model_type": "llama",
    "num_hidden_layers": 2,
    "hidden_size": 64,
    "num_attention_heads": 4,
    "num_key_value_heads": 4,
    "intermediate_size": 256,
    "vocab_size": 1000,
    "tie_word_embeddings": False,
}
TINY_PARAMS = 2 * 1000 * 64 + 2 * (4 * 64 * 64 + 3 * 64 * 256 + 2 * 64) + 64
CONFIG_70B = TINY_CONFIG | {
    "num_hidden_layers": 80,
    "hidden_size": 8192,
    "num_attention_heads": 64,
    "num_key_value_heads": 8,
    "intermediate_size": 28672,
    "vocab_size": 128256,
    "max_position_embeddings": 131072,
}
