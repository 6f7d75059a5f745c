"""The frameworks' rules, restated from their sources. `python -m tests.launchers` asks their own parsers."""

import shlex
import subprocess

import pytest

from costmodel import estimate
from costmodel.core.units import scalar
from costmodel.training.layouts import Layouts
from costmodel.training.step import training_step
from tests.costmodel.specs import PLAIN, datasheet, job_of, serve
from tests.support.launch_plans import FINE_TUNE, JOB, UNPACKED, Line, flags_of, usual_specs

pytestmark = pytest.mark.xdist_group("launch")

SMALL = JOB | {"model": "llama-3.1-8b", "gpus": 16}
PROGRAMS = {
    "megatron": {"pretrain_gpt.py", "pretrain_hybrid.py"},
    "fsdp": {"torchtitan.train", "trl.scripts.sft"},
    "deepspeed": {"trl.scripts.sft"},
    "hf": {"trl.scripts.sft"},
}


def plan_of(**changes):
    return estimate({key: value for key, value in (SMALL | changes).items() if value is not None})


def line_of(**changes):
    return Line.of(plan_of(**changes)["launch"]["command"])


@pytest.fixture(scope="module")
def plans():
    return [(spec, estimate(spec)) for spec in usual_specs()]


def started_by(plans, *programs):
    printed = [(spec, plan, Line.of(plan["launch"]["command"])) for spec, plan in plans if plan["launch"]["command"]]
    return some((spec, plan, line) for spec, plan, line in printed if line.program in programs)


def some(cases):
    """So that no rule passes for want of a plan to which it applies."""
    cases = list(cases)
    assert cases
    return cases


@pytest.fixture(scope="module")
def megatron(plans):
    return started_by(plans, *PROGRAMS["megatron"])


@pytest.fixture(scope="module")
def torchtitan(plans):
    return started_by(plans, "torchtitan.train")


@pytest.fixture(scope="module")
def trl(plans):
    return started_by(plans, "trl.scripts.sft")


def priced_memories(spec, plan):
    workload = job_of(spec).run_with(plan["global_batch"]).workload
    return training_step(workload, Layouts.of(plan["layout"], plan["data_parallel"])).memories


def megatron_chunks(flags):
    if pattern := flags.get("hybrid-layer-pattern"):
        return [len(chunk) for chunk in pattern.split("|")]
    if layout := flags.get("pipeline-model-parallel-layout"):
        return [chunk.count("t") for chunk in layout.split("|")]
    layers, pp = int(flags["num-layers"]), int(flags["pipeline-model-parallel-size"])
    each = int(flags.get("num-layers-per-virtual-pipeline-stage", layers // pp))
    return [each] * (layers // each)


def test_every_searched_plan_of_a_plain_recipe_has_a_command_of_its_own_stack(plans):
    for spec, plan in plans:
        launch = plan["launch"]
        assert launch["note"]
        if launch["command"]:
            programs = {"trl.scripts.dpo"} if plan["objective"] == "dpo" else PROGRAMS[spec["stack"]]
            assert Line.of(launch["command"]).program in programs
        elif not {"recipe", "layout", "method", "dataset"} & set(spec):
            assert spec.get("precision") == "fp4", (spec, launch["note"])


def test_torchrun_starts_the_plans_gpus(plans):
    for _, plan, line in started_by(plans, *set().union(*PROGRAMS.values())):
        nodes = flags_of(line.torchrun[: -1 if line.program.endswith(".py") else -2])
        if not nodes:
            assert (plan["gpus"], line.environment) == (1, {"CUDA_VISIBLE_DEVICES": "0"})
        elif nodes["nproc_per_node"] == "$NODE_GPUS":
            assert f"8, and {plan['gpus'] % 8} on the last" in plan["launch"]["note"]
            assert int(nodes["nnodes"]) == plan["gpus"] // 8 + 1
        else:
            assert int(nodes["nnodes"]) * int(nodes["nproc_per_node"]) == plan["gpus"]
        assert ("master_addr" in nodes) == ("node_rank" in nodes) == (plan["gpus"] > 8)


def test_megatron_keeps_gradients_in_the_priced_precision(megatron):
    assert {plan["recipe"]["gradient_precision"] for _, plan, _ in megatron} == {"fp32", "bf16"}
    for _, plan, line in megatron:
        flags = line.flags
        narrow = (
            "accumulate-allreduce-grads-in-fp32" not in flags if "fp16" in flags else "grad-reduce-in-bf16" in flags
        )
        assert narrow == (plan["recipe"]["gradient_precision"] == "bf16")


def test_megatron_never_gets_its_delayed_fp8_recipe(megatron):
    for _, _, line in some(case for case in megatron if case[1]["precision"] == "fp8"):
        assert (line.flags["fp8-format"], line.flags["fp8-recipe"]) == ("hybrid", "tensorwise")


def test_megatron_holds_fp8_weights_alone_only_where_that_was_priced():
    layouts = [PLAIN | {"tp": 4, "zero_stage": stage} for stage in (0, 1)]
    plans = [plan_of(stack="megatron", precision="fp8", layout=layout) for layout in layouts]
    assert ["--fp8-param-gather" in plan["launch"]["command"] for plan in plans] == [False, True]
    both, alone = (plan["memory_breakdown_gib"]["weights"] for plan in plans)
    assert both == pytest.approx(2 * alone)  # bf16 beside fp8 by rows and by columns is 4 bytes, and those alone are 2


def test_megatrons_experts_are_grouped_and_dispatched_all_to_all(megatron):
    for _, plan, line in some(case for case in megatron if "num-experts" in case[2].flags):
        ranks = int(line.flags["expert-model-parallel-size"]) * int(line.flags["expert-tensor-parallel-size"])
        dispatcher = "flex" if ranks > plan["hardware"]["gpus_per_node"] else "alltoall"
        assert (line.flags["moe-token-dispatcher-type"], line.flags["moe-grouped-gemm"]) == (dispatcher, True)
        assert int(line.flags["expert-model-parallel-size"]) == plan["layout"]["ep"]


def test_megatron_recomputes_in_each_chunk_the_fewest_blocks_that_cover_what_was_priced(megatron):
    partial = 0
    for spec, plan, line in megatron:
        flags, chunk = line.flags, max(megatron_chunks(line.flags))
        priced = max(scalar(memory.recompute_fraction) for memory in priced_memories(spec, plan))
        blocks = {None: 0, "uniform": chunk, "block": int(flags.get("recompute-num-layers", 0))}
        printed = blocks[flags.get("recompute-method")]
        assert (printed - 1) / chunk < priced - 1e-9 <= printed / chunk
        assert ("recompute-granularity" in flags) == (plan["layout"]["recompute"] != "none")
        assert not {"recompute-method", "recompute-modules"} <= set(flags)
        partial += 0 < printed < chunk
    assert partial


def test_megatrons_chunks_hold_every_layer_once(megatron):
    for _, plan, line in megatron:
        chunks = megatron_chunks(line.flags)
        assert (sum(chunks), len(chunks)) == (
            int(line.flags["num-layers"]),
            plan["layout"]["pp"] * plan["layout"]["vpp"],
        )


def test_a_hybrids_stages_are_marks_in_its_pattern():
    line = line_of(model="nemotron-h-56b", gpus=64, stack="megatron", layout={"pp": 4, "vpp": 2})
    pattern = line.flags["hybrid-layer-pattern"]
    assert (line.program, [pattern.count(mark) for mark in "M-*|"]) == ("pretrain_hybrid.py", [54, 54, 10, 7])
    assert not {"pipeline-model-parallel-layout", "num-layers-per-virtual-pipeline-stage"} & set(line.flags)


def test_megatron_gets_one_cuda_connection_under_tp_or_cp_before_blackwell_but_not_under_its_fsdp(megatron):
    for spec, plan, line in megatron:
        layout = plan["layout"]
        needed = layout["tp"] * layout["cp"] > 1 and spec["hardware"] != "b200" and layout["zero_stage"] < 2
        assert line.environment.get("CUDA_DEVICE_MAX_CONNECTIONS") == ("1" if needed else None)
        assert ("use-megatron-fsdp" in line.flags) == (layout["zero_stage"] >= 2)


def test_megatrons_sequence_and_micro_batches_divide_as_it_needs(megatron):
    for _, plan, line in megatron:
        tp, cp, pp = (plan["layout"][axis] for axis in ("tp", "cp", "pp"))
        assert "sequence-parallel" not in line.flags or plan["seq_len"] % (tp * cp) == 0
        assert cp == 1 or plan["seq_len"] % (2 * cp) == 0
        count = plan["global_batch"] // (plan["data_parallel"] * plan["layout"]["micro_batch"])
        group = int(line.flags.get("microbatch-group-size-per-virtual-pipeline-stage", pp))
        assert plan["layout"]["vpp"] == 1 or (pp <= group <= count and not 0 < count % group < pp)


def test_megatron_args_are_part_of_the_command(megatron):
    for _, plan, _ in megatron:
        assert plan["launch"]["megatron_args"] in plan["launch"]["command"]
        assert plan["launch"]["fsdp_settings"] is None


# The values are those of each model's config.json.
@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (
            "llama-3.1-70b",
            "--num-layers 80 --hidden-size 8192 --ffn-hidden-size 28672 --num-attention-heads 64 --num-query-groups 8 "
            "--swiglu --normalization RMSNorm --disable-bias-linear --untie-embeddings-and-output-weights",
        ),
        (
            "deepseek-v3",
            "--multi-latent-attention --q-lora-rank 1536 --kv-lora-rank 512 --qk-pos-emb-head-dim 64 --num-experts 256 "
            "--moe-router-topk 8 --moe-ffn-hidden-size 2048 --moe-shared-expert-intermediate-size 2048 "
            "--ffn-hidden-size 18432 --moe-layer-freq ([0]*3+[1]*58)",
        ),
        ("gpt-oss-20b", "--window-size 127,0 --window-attn-skip-freq ([1]*1+[0]*1)*12 --softmax-type learnable"),
        ("qwen3.5-27b", "--linear-attention-freq ([1]*3+[0]*1)*16 --linear-num-value-heads 48 --attention-output-gate"),
        ("qwen2-7b", "--add-qkv-bias --disable-bias-linear --kv-channels 128 --train-iters 4769"),  # 20B / 4096 / 1024
    ],
)
def test_megatron_is_given_the_models_architecture(model, expected):
    line = line_of(model=model, stack="megatron", hardware="b300", gpus=256, global_batch=1024, layout={"pp": 1})
    assert flags_of(expected.split()).items() <= line.flags.items()


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"recipe": {"optimizer": "muon"}}, "--optimizer muon"),
        ({"recipe": {"optimizer": "adamw_8bit"}}, "--exp-avg-dtype fp8 --use-precision-aware-optimizer"),
        ({"recipe": {"offload": "optimizer"}}, "--optimizer-cpu-offload --use-distributed-optimizer"),
        ({"layout": PLAIN | {"zero_stage": 1, "zero_group": 8}}, "--num-distributed-optimizer-instances 2"),
        ({"layout": {"zero_stage": 2}}, "--data-parallel-sharding-strategy optim_grads"),
        ({"document_tokens": 1000}, "--dataloader-inter-document-masking --cross-entropy-loss-fusion"),
    ],
)
def test_megatron_is_given_the_recipe(changes, expected):
    line = line_of(stack="megatron", hardware="b200", **changes)
    assert flags_of(expected.split()).items() <= line.flags.items()


def test_torchtitans_mesh_and_batch_are_the_plans(torchtitan):
    for _, plan, line in torchtitan:
        flags, layout = line.flags, plan["layout"]
        names = (
            "data_parallel_replicate",
            "data_parallel_shard",
            "tensor_parallel",
            "context_parallel",
            "pipeline_parallel",
        )
        replicate, shard, tp, cp, pp = (int(flags[f"parallelism.{name}_degree"]) for name in names)
        assert (replicate * shard, tp, cp, pp) == (plan["data_parallel"], layout["tp"], layout["cp"], layout["pp"])
        assert shard == ((layout["zero_group"] or plan["data_parallel"]) if layout["zero_stage"] else 1)
        assert shard * cp > 1 or replicate == plan["gpus"]
        assert plan["seq_len"] % (2 * tp * cp) == 0
        micro_batch = flags.get("parallelism.pipeline_parallel_microbatch_size", flags["training.local_batch_size"])
        assert int(micro_batch) == layout["micro_batch"]


def test_torchtitan_and_the_fsdp_settings_carry_the_recipe(torchtitan):
    for _, plan, line in torchtitan:
        flags, recipe, in_fp8 = line.flags, plan["recipe"], plan["precision"] == "fp8"
        assert ("quantize.linear.float8" in flags.get("model.converters", "")) == in_fp8
        assert plan["launch"]["fsdp_settings"]["linear_precision"] == ("fp8" if in_fp8 else None)
        assert ("compile.enable" in flags) == recipe["compiled"]
        assert flags["activation_checkpoint.mode"] == plan["layout"]["recompute"]
        assert ("training.enable_cpu_offload" in flags) == bool(recipe["offload"])
        assert (flags["training.dtype"] == "float32") == recipe["master_weights"]


def test_plain_pytorch_checkpoints_the_priced_fraction_of_layers(torchtitan, trl):
    for spec, plan, line in some(case for case in torchtitan + trl if case[1]["layout"]["recompute"] == "selective"):
        every = line.flags.get("activation_checkpoint.selective_ac_option")
        every = every or line.flags["gradient_checkpointing_kwargs"]["every_n_layers"]
        assert {scalar(memory.recompute_fraction) for memory in priced_memories(spec, plan)} == {1 / int(every)}


def test_trl_is_given_the_batch_and_a_searched_layout_that_it_can_run(trl):
    for spec, plan, line in trl:
        flags, layout = line.flags, plan["layout"]
        sequences = int(flags["per_device_train_batch_size"]) * int(flags["gradient_accumulation_steps"])
        assert sequences * plan["data_parallel"] == plan["global_batch"]
        assert (layout["tp"], layout["pp"], layout["ep"]) == (1, 1, 1)
        assert int(line.environment.get("PARALLELISM_CONFIG_SP_SIZE", 1)) == layout["cp"]
        ulysses_kernel = flags.get("attn_implementation", "sdpa") if layout["cp"] > 1 else None
        assert line.environment.get("PARALLELISM_CONFIG_SP_ATTN_IMPLEMENTATION") == ulysses_kernel
        assert flags["gradient_checkpointing"] == ("false" if layout["recompute"] == "none" else "true")
        assert layout["recompute"] != "selective" or "recompute" in spec["layout"]
        assert ("8bit" in flags.get("optim", "")) == (plan["recipe"]["optimizer"] == "adamw_8bit")
        assert ("deepspeed" in flags) == (spec["stack"] == "deepspeed")


def test_adapters_are_printed(trl):
    targets = {"all": "all-linear", "attention": "q_proj k_proj v_proj o_proj", "qv": "q_proj v_proj"}
    for spec, _, line in some(case for case in trl if "method" in case[0]):
        assert (line.flags["use_peft"], int(line.flags["lora_r"])) == (True, spec.get("lora_rank", 16))
        assert line.flags["lora_target_modules"] == targets[spec.get("lora_targets", "all")]
        assert ("load_in_4bit" in line.flags) == (spec["method"] == "qlora")
        assert line.flags["dtype"] == "bfloat16"


def test_deepspeeds_config_has_the_stage_the_offload_and_the_group(trl):
    for _, plan, line in some(case for case in trl if "deepspeed" in case[2].flags):
        zero, layout, offload = line.flags["deepspeed"]["zero_optimization"], plan["layout"], plan["recipe"]["offload"]
        assert zero["stage"] == layout["zero_stage"]
        assert ("offload_optimizer" in zero, "offload_param" in zero) == ("optimizer" in offload, "params" in offload)
        in_groups = (layout["zero_group"] or plan["data_parallel"]) < plan["data_parallel"]
        assert zero.get("zero_hpz_partition_size") == (layout["zero_group"] * layout["cp"] if in_groups else None)


def test_the_trainer_shards_in_the_priced_groups():
    line = line_of(stack="hf", layout={"zero_stage": 3, "zero_group": 8})
    sizes = [line.environment[f"PARALLELISM_CONFIG_DP_{name}_SIZE"] for name in ("REPLICATE", "SHARD")]
    assert (sizes, line.flags["fsdp_config"]["reshard_after_forward"]) == (["2", "8"], True)


def test_pure_bf16_turns_off_the_trainers_mixed_precision():
    mixed, pure = (line_of(stack="hf", recipe={"master_weights": kept}).flags for kept in (True, False))
    assert [(flags["dtype"], flags["bf16"]) for flags in (mixed, pure)] == [("float32", "true"), ("bfloat16", "false")]


def test_a_dataset_is_packed_or_padded_for_its_epochs():
    packed, padded = (line_of(stack="hf", **data).flags for data in (FINE_TUNE, UNPACKED))
    assert (packed["packing"], packed["attn_implementation"], packed["num_train_epochs"]) == (
        True,
        "flash_attention_2",
        "1",
    )
    assert ("packing" in padded, padded["num_train_epochs"]) == (False, "2")


def test_a_model_that_torchtitan_lacks_goes_to_the_trainer_only_if_the_batch_alone_is_divided():
    job = {"model": "mistral-7b-v0.1", "stack": "fsdp"}
    assert line_of(**job, layout={"tp": 1, "pp": 1, "cp": 1, "zero_stage": 3}).flags["fsdp"]
    launch = plan_of(**job, layout={"tp": 2, "zero_stage": 3})["launch"]
    assert (launch["command"], launch["fsdp_settings"]["mesh"]["tp"]) == (None, 2)
    assert "torchtitan does not have this model" in launch["note"]


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"stack": "jax"}, "jax"),
        ({"stack": "nanotron"}, "nanotron"),
        ({"hardware": "tpu-v5p"}, "accelerator"),
        ({"hardware": "tpu-v5p", "stack": "fsdp"}, "accelerator"),
        ({"hardware": "gaudi3", "stack": "deepspeed"}, "accelerator"),
        ({"hardware": "trainium2", "stack": "megatron"}, "accelerator"),
        ({"stack": "megatron", "method": "lora"}, "adapters"),
        ({"stack": "hf", "precision": "fp8"}, "fp8"),
        ({"stack": "hf", "recipe": {"offload": "optimizer"}}, "deepspeed"),
        ({"stack": "hf", "model": "phi-4", "method": "lora", "lora_targets": "qv"}, "query and value"),
        ({"stack": "hf", "model": "mixtral-8x7b", "method": "qlora"}, "4-bit experts"),
        ({"stack": "hf", "model": "llama-3.1-405b"}, "does not fit"),
    ],
)
def test_nothing_is_printed_where_no_command_would_run_the_plan(changes, reason):
    launch = plan_of(**changes)["launch"]
    assert (launch["command"], launch["megatron_args"], launch["fsdp_settings"]) == (None, None, None)
    assert reason in launch["note"]


@pytest.mark.parametrize("model", ["gemma-2-9b", "jamba-1.5-mini", "olmo-2-7b", "pythia-12b-h2ogpt"])
def test_megatron_is_not_given_a_model_that_its_flags_cannot_describe(model):
    launch = plan_of(model=model, stack="megatron", hardware="b300", seq_len=2048)["launch"]
    assert (launch["command"], launch["note"][:19]) == (None, "Megatron-LM has no ")


def test_a_gpu_of_the_users_own_gets_a_command():
    assert plan_of(hardware=datasheet("h100-sxm", family="other", vendor=""))["launch"]["command"]


@pytest.mark.parametrize(
    ("changes", "advice"),
    [
        ({"model": "phi-4", "layout": {"tp": 4}}, "Give a tp of 1, 2, 5, 10, 20 or 40."),
        ({"seq_len": 2500, "layout": {"tp": 8, "sequence_parallel": True}}, "Give seq_len 2,496 or 2,504, or tp 4."),
        ({"seq_len": 4098, "layout": {"tp": 1, "cp": 2}}, "Give seq_len 4,096 or 4,100."),
        ({"global_batch": 4, "layout": PLAIN | {"tp": 2, "pp": 4, "vpp": 2}}, "multiple of 8."),
        ({"stack": "fsdp", "layout": {"tp": 16, "zero_stage": 3}}, "Give a tp that divides 8."),
        ({"stack": "hf", "layout": {"tp": 2}}, "Give tp, pp, cp and ep of 1"),
    ],
)
def test_a_given_layout_that_would_not_start_is_priced_with_a_warning_and_no_command(changes, advice):
    plan = plan_of(**{"stack": "megatron", "hardware": "b300"} | changes)
    assert (plan["fits"], plan["launch"]["command"]) == (True, None)
    assert any(advice in warning for warning in plan["warnings"])


def test_the_search_avoids_a_tp_that_does_not_divide_the_sequence():
    plan = plan_of(model="llama-3.1-70b", stack="megatron", gpus=32, seq_len=2500)
    assert all(2500 % option["layout"]["tp"] == 0 for option in [plan, *plan["alternatives"]])


@pytest.mark.parametrize(("tp", "warns"), [(2, False), (4, True)])
def test_a_serving_plan_warns_about_kv_heads_that_tp_does_not_divide(tp, warns):
    warnings = serve(model="phi-4", gpus=4, layout={"tp": tp})["warnings"]
    assert any("10 KV heads" in warning for warning in warnings) == warns


@pytest.mark.parametrize("changes", [{"stack": "deepspeed"}, {"stack": "megatron", "model": "deepseek-v2-lite"}])
def test_a_shell_reads_the_command_as_shlex_does_and_keeps_a_value_whole(changes):
    command = plan_of(**changes)["launch"]["command"]
    values = {"MODEL": "a b; *", "DATASET": "$HOME", "OUTPUT": "", "NODE_RANK": "0", "MASTER_ADDR": "first"}
    script = f"torchrun() {{ printf '%s\\n' \"$@\"; }}; {command}"
    printed = subprocess.run(["/bin/sh", "-c", script], env=values, capture_output=True, text=True, check=True).stdout
    words = shlex.split(command)
    expected = [values[word[1:]] if word[0] == "$" else word for word in words[words.index("torchrun") + 1 :]]
    assert printed.splitlines() == expected
