"""torchtitan's parser, its mesh and pipeline arithmetic, and its model, built without weights."""

import copy

import torch
from torchtitan.config import ConfigManager
from torchtitan.distributed import ParallelDims
from torchtitan.distributed.pipeline_parallel import generate_llm_fqn_per_model_part
from torchtitan.protocols.model_converter import _registry_model_converter_cls
from torchtitan.protocols.train_spec import get_train_spec


def check(spec, plan, line):
    config = ConfigManager().parse_args(line.arguments)
    given, layout = config.parallelism, plan["layout"]
    dims = ParallelDims(
        dp_replicate=given.data_parallel_replicate_degree,
        dp_shard=given.data_parallel_shard_degree,
        cp=given.context_parallel_degree,
        tp=given.tensor_parallel_degree,
        pp=given.pipeline_parallel_degree,
        ep=given.expert_parallel_degree,
        etp=given.expert_tensor_parallel_degree,
        world_size=plan["gpus"],
    )
    assert config.training.seq_len % dims.seq_len_divisor == 0
    assert config.training.global_batch_size % (config.training.local_batch_size * plan["data_parallel"]) == 0
    assert dims.fsdp_enabled or dims.dp_replicate == dims.world_size
    assert dims.dp_shard * dims.cp * dims.tp % (dims.ep * dims.etp) == 0
    assert set(config.model.converters) <= set(_registry_model_converter_cls)

    train_spec = get_train_spec(config.model.name)
    model_args = copy.deepcopy(train_spec.model_args[config.model.flavor])
    model_args.update_from_config(config)
    with torch.device("meta"):
        model = train_spec.model_cls(model_args)
    assert sum(weight.numel() for weight in model.parameters()) == plan["model"]["params_total"]

    if dims.pp_enabled:
        assert train_spec.pipelining_fn
        ends = given.pipeline_parallel_first_stage_less_layers, given.pipeline_parallel_last_stage_less_layers
        chunks = generate_llm_fqn_per_model_part(dims.pp * layout["vpp"], model_args.n_layers, *ends)
        assert len(chunks) * given.pipeline_parallel_layers_per_stage == model_args.n_layers + sum(ends)
