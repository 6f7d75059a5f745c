"""Gives the commands of many pools, as bash expands them, to an engine's own parser and checks. It needs no GPU.

python -m tests.launchers.serving vllm|sglang
"""

import collections
import contextlib
import importlib
import io
import json
import os
import sys
import tempfile
import traceback
import warnings
from importlib.metadata import version
from pathlib import Path
from unittest import mock

from costmodel.core.constants import DATA
from costmodel.inference.servers import first_command, launch
from tests.launchers.mock_gpu import offline, use_gpu
from tests.launchers.pools import calls, pool, sweep

CONFIGS = {entry["key"]: entry["hf_config"] for entry in json.loads((DATA / "models.json").read_text())}
ARCHITECTURES = {"deepseek_v32": "DeepseekV32ForCausalLM", "kimi_k2": "DeepseekV3ForCausalLM"}
QUANTIZATION = {
    "awq": {"group_size": 128, "zero_point": True},
    "fp8": {"activation_scheme": "dynamic", "weight_block_size": [128, 128]},
}
"""What engines read, and the built-in configs leave out."""
NARROW = {
    "fp4": {"quant_method": "modelopt", "quant_algo": "NVFP4", "group_size": 16, "ignore": ["lm_head"]},
    "int4": {"quant_method": "awq", "bits": 4},
}
"""The checkpoints that the notes ask for."""


def checkpoint(folder, config):
    """A checkpoint's folder, with only its config."""
    from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

    names = MODEL_FOR_CAUSAL_LM_MAPPING_NAMES | ARCHITECTURES
    config = {"architectures": [names[config["model_type"]]], "dtype": "bfloat16"} | config
    if quantization := config.get("quantization_config"):
        config["quantization_config"] = QUANTIZATION.get(quantization["quant_method"], {}) | quantization
    path = Path(tempfile.mkdtemp(dir=folder))
    (path / "config.json").write_text(json.dumps(config))
    return str(path)


def drafter_config(target, method):
    """Its context is short, as published drafters' often are."""
    small = CONFIGS["llama-3.2-1b"] | {"vocab_size": target["vocab_size"], "max_position_embeddings": 2048}
    if method != "eagle":
        return small
    head = {"architectures": ["LlamaForCausalLMEagle3"], "num_hidden_layers": 1, "draft_vocab_size": 32_000}
    return small | head | {"hidden_size": target["hidden_size"]}


def check(checker, pools, case, folder):
    result, config = launch(pools), CONFIGS[case["model"]]
    assert version(result["engine"]) == result["version"]
    if narrow := NARROW.get(str(case.get("precision"))):
        config = config | {"quantization_config": narrow}
    use_gpu(pools[0].workload.nodes)
    paths = {"MODEL": checkpoint(folder, config)}
    if "drafter" in case:
        paths["DRAFTER"] = checkpoint(folder, drafter_config(config, case["drafter"]))
    for each, servers in zip(pools, result["servers"], strict=True):
        for call in calls("\n".join(servers["commands"]), folder, NODE_RANK=str(servers["nodes"] - 1), **paths):
            with mock.patch.dict(
                os.environ, {name: call.environment[name] for name in call.environment.keys() - {"PATH"}}
            ):
                checker.check(call, each, servers)
    if result["router"]:
        checker.check_router(*calls(result["router"], folder))
    return sum(len(servers["commands"]) for servers in result["servers"])


def check_refusals(checker, engine, folder):
    """The mocks must leave the engine's checks in force."""
    plain = pool(engine, tp=8)
    result = launch([plain])
    use_gpu(plain.workload.nodes)
    for flags in ["", *checker.REFUSED_FLAGS]:
        (call,) = calls(f"{first_command(result)} {flags}", folder, MODEL=checkpoint(folder, CONFIGS["llama-3.1-70b"]))
        try:
            with contextlib.redirect_stderr(io.StringIO()):
                checker.check(call, plain, result["servers"][0])
        except (Exception, SystemExit):
            if not flags:
                raise
        else:
            assert not flags, f"{flags} was accepted."


def main(engine):
    warnings.simplefilter("ignore")
    counts = collections.Counter()
    with tempfile.TemporaryDirectory() as folder, offline(folder):
        checker = importlib.import_module(f"tests.launchers.check_{engine}")
        check_refusals(checker, engine, folder)
        for cases in sweep():
            try:
                counts["commands"] += check(checker, [pool(engine, **case) for case in cases], cases[0], folder)
                counts["accepted"] += 1
            except (Exception, SystemExit):
                counts["refused"] += 1
                print(f"{cases}\n{traceback.format_exc(limit=-3)}", flush=True)
    print(
        f"{engine}: {counts['accepted']} plans accepted, of {counts['commands']} commands; {counts['refused']} refused"
    )
    return counts["refused"] > 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
