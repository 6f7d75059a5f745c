"""Loaded by each rank. Accelerate shards only on GPUs, so this has it do the same on the CPU, and says what ran."""

import os

if {"LOCAL_RANK", "CUDA_VISIBLE_DEVICES"} & set(os.environ):
    import torch
    import transformers
    from accelerate import DistributedType, PartialState

    prepare_backend, train = PartialState._prepare_backend, transformers.Trainer.train

    def as_if_on_gpus(self, cpu=False, *args):
        return prepare_backend(self, cpu, *args) if cpu else ("gloo", DistributedType.MULTI_GPU)

    def train_and_report(self, *args, **kwargs):
        result = train(self, *args, **kwargs)
        weight = next(weight for weight in self.model.parameters() if weight.requires_grad)
        mesh = tuple(weight.device_mesh.shape) if hasattr(weight, "device_mesh") else ""
        engine, batch = type(self.model_wrapped).__name__, self.get_total_train_batch_size(self.args)
        print(f"ran {engine}{mesh} {weight.dtype}, batch {batch}.", flush=True)
        return result

    os.environ["ACCELERATE_TORCH_DEVICE"] = "cpu"
    torch.cuda.set_device = lambda device: None
    transformers.training_args.is_torch_bf16_gpu_available = lambda: True
    PartialState._prepare_backend, transformers.Trainer.train = as_if_on_gpus, train_and_report
