"""Serving pools whose commands are checked, and a command as bash runs it."""

import itertools
import subprocess
from dataclasses import dataclass, replace

from costmodel.catalog.builtin import builtin_catalog
from costmodel.inference.job import ServingJob
from costmodel.inference.layouts import Layouts
from costmodel.inference.pool import Pool
from costmodel.inference.spec import InferenceSpec
from costmodel.inference.speculation import Speculation

VARIABLES = {
    "MODEL": "/models/the model",
    "DRAFTER": "/models/the drafter",
    "NODE_RANK": "1",
    "MASTER_ADDR": "127.0.0.1",
    "NODE_ADDR": "127.0.0.1",
    "HOSTFILE": "hosts",
}
SERVERS = "PREFILL_SERVERS=(127.0.0.1:8100 127.0.0.1:8101); DECODE_SERVERS=(127.0.0.1:8200)"
PROGRAMS = ("vllm", "vllm-router", "python", "trtllm-serve", "mpirun")


def pool(
    stack="vllm",
    model="llama-3.1-70b",
    *,
    role="both",
    tp=1,
    pp=1,
    ep=1,
    servers=1,
    requests=64,
    context=4096,
    overlap=False,
    drafter=None,
    drafts=3,
    **spec,
):
    spec = {"kind": "inference", "hardware": "h200-sxm", "input_tokens": 1000, "output_tokens": 200} | spec
    job = ServingJob.of(InferenceSpec.parse(spec | {"model": model, "stack": stack}), builtin_catalog())
    workload = job.workload.in_pool(role)
    if drafter:
        workload = replace(workload, speculation=Speculation(drafter, workload.model, workload.precisions, drafts, 2.0))
    layout = Layouts.of({"tp": tp, "pp": pp, "ep": ep}, servers * max(tp, ep) * pp)
    return Pool(role, workload, layout, requests, context, overlap)


@dataclass(frozen=True)
class Call:
    """What a program was started with."""

    words: list[str]
    environment: dict[str, str]

    def flag(self, name):
        """Its value, True if it has none, and None if it is absent."""
        if name not in self.words:
            return None
        following = self.words[self.words.index(name) + 1 :]
        return following[0] if following and not following[0].startswith("--") else True


def calls(script, folder, **variables):
    """Runs it in bash, where each program only prints its words and its environment. Unset variables are errors."""
    record = r"""printf '%s\0' "$FUNCNAME" "$@"; printf '\1'; env -0; printf '\2'"""
    programs = "".join(f"{program}() {{ {record}; }}\n" for program in PROGRAMS)
    environment = VARIABLES | variables | {"TMPDIR": str(folder), "PATH": "/usr/bin:/bin"}
    done = subprocess.run(
        ["bash", "-euc", f"{programs}{SERVERS}\n{script}"], env=environment, capture_output=True, text=True, check=True
    )
    printed = ([part.split("\0")[:-1] for part in call.split("\1")] for call in done.stdout.split("\2")[:-1])
    return [Call(words, dict(pair.split("=", 1) for pair in pairs)) for words, pairs in printed]


DENSE = [{"tp": 1}, {"tp": 8}, {"tp": 4, "pp": 2}, {"tp": 16}, {"tp": 8, "pp": 2}, {"tp": 4, "pp": 3}, {"pp": 16}]
SPARSE = [
    {"tp": 8},
    {"tp": 8, "ep": 8},
    {"tp": 8, "ep": 2},
    {"tp": 8, "pp": 2, "ep": 8},
    {"ep": 8},
    {"tp": 2, "ep": 8},
    {"ep": 8, "pp": 3},
    {"ep": 16},
    {"tp": 4, "ep": 32},
    {"tp": 16, "ep": 32},
    {"ep": 72},
    {"ep": 144},
]
SETTINGS = [
    {"precision": "fp8"},
    {"precision": "fp16"},
    *(
        {"precision": {"kv": kv}, "hardware": hardware}
        for kv in ("fp8", "int8", "fp4", "int4")
        for hardware in ("h200-sxm", "b200")
    ),
    {"hardware": "a100-sxm-80gb", "precision": {"kv": "fp8"}},
    {"hardware": "a100-sxm-80gb", "precision": {"kv": "fp4"}},
    {"hardware": "gb200"},
    {"hardware": "gb200", "precision": "fp4"},
    {"precision": "int4"},
    {"precision": "fp8", "drafter": "eagle"},
    {"engine": {"max_batch_tokens": 16, "memory_share": 1}, "requests": 2048},
    {"engine": {"max_batch_tokens": 50_001, "memory_share": 0.8}, "requests": 1, "hardware": "b200"},
    {"context": 2**20},
    {"shared_prefix_tokens": 500, "prefix_cache_hit_rate": 0.6},
]


def sweep():
    """Each case as the arguments of `pool`, for one pool or for two."""
    layouts = [{"model": "llama-3.1-70b"} | layout for layout in DENSE]
    layouts += [{"model": model} | layout for model in ("deepseek-v3", "qwen3-235b-a22b") for layout in SPARSE]
    usual = [
        {"model": "llama-3.1-70b", "tp": 4},
        {"model": "deepseek-v3", "ep": 32},
        {"model": "qwen3-235b-a22b", "tp": 8, "ep": 8},
    ]
    cases = layouts + [layout | setting for layout in usual for setting in SETTINGS]
    for layout in layouts:
        drafters = ("mtp",) if layout["model"] == "deepseek-v3" else ("eagle", "model")
        cases += [layout | {"drafter": drafter} for drafter in drafters]
        if layout.get("ep", 1) > layout.get("tp", 1):
            cases += [layout | {"overlap": True, "requests": 256}]
    cases += [usual[1] | {"drafter": "mtp", "overlap": True, "requests": requests} for requests in (1, 200, 2048)]
    for model in ("gpt-oss-120b", "glm-4.5", "qwen3-next-80b-a3b", "deepseek-v3.2", "kimi-k2", "mixtral-8x22b"):
        cases += [{"model": model, "tp": 8}, {"model": model, "ep": 8}, {"model": model, "ep": 8, "overlap": True}]
    cases += [{"model": model} for model in ("qwen3-32b-fp8", "llama-2-7b-awq", "gemma-2-9b", "nemotron-h-56b")]
    for case, roles in itertools.product(cases, (["both"], ["prefill", "decode"])):
        yield [case | {"role": role} for role in roles]
