"""A GPU that only says what it is, and a process that reaches no network, for the serving engines' checks."""

import contextlib
import os
import socket
import sys
from importlib.machinery import ModuleSpec
from types import SimpleNamespace
from unittest import mock

import torch

CAPABILITIES = {"ampere": (8, 0), "hopper": (9, 0), "blackwell": (10, 0)}
GPU = SimpleNamespace(name="NVIDIA H200", major=9, minor=0, total_memory=2**37, multi_processor_count=132, count=8)


def use_gpu(nodes):
    GPU.name, GPU.count = nodes.sheet.name, nodes.gpus_per_node
    GPU.major, GPU.minor = CAPABILITIES[nodes.sheet.family]
    GPU.total_memory = int(nodes.sheet.memory_gb * 2**30)


def mock_cuda():
    torch.cuda.get_device_properties = lambda *_, **__: GPU
    torch.cuda.get_device_capability = lambda *_, **__: (GPU.major, GPU.minor)
    torch.cuda.get_device_name = lambda *_, **__: GPU.name
    torch.cuda.device_count = lambda: GPU.count
    torch.cuda.current_device = lambda: 0
    torch.cuda.mem_get_info = lambda *_, **__: (GPU.total_memory, GPU.total_memory)


def mock_kernels(*packages):
    """Any module in these packages imports as a mock."""

    def find_spec(name, *_):
        if any(name == package or name.startswith(f"{package}.") for package in packages):
            loader = SimpleNamespace(create_module=lambda _: mock.MagicMock(), exec_module=lambda _: None)
            return ModuleSpec(name, loader, is_package=True)
        return None

    sys.meta_path.insert(0, SimpleNamespace(find_spec=find_spec))


def forget_cached(functions):
    """Engines ask about the GPU only once."""
    for function in functions.values():
        getattr(getattr(function, "__func__", function), "cache_clear", lambda: None)()


@contextlib.contextmanager
def offline(folder):
    settings = {
        "HF_HUB_OFFLINE": "1",
        "SGLANG_HOST_IP": "127.0.0.1",
        "VLLM_CACHE_ROOT": folder,
        "VLLM_HAS_FLASHINFER_CUBIN": "1",  # or it asks NVIDIA's server for them
        "VLLM_HOST_IP": "127.0.0.1",
        "VLLM_NO_USAGE_STATS": "1",
    }
    refuse = mock.Mock(side_effect=OSError("These checks use no network."))
    with (
        mock.patch.dict(os.environ, settings),
        mock.patch.object(socket, "getaddrinfo", refuse),
        mock.patch.object(socket.socket, "connect", refuse),
    ):
        yield
