"""What every engine's command is written from: one server of a pool, and the rules that the engines share."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from costmodel.core.formats import Format, is_low_precision
from costmodel.core.shell import Variable
from costmodel.core.table import divisors
from costmodel.inference.layouts import Layouts, redundant_experts
from costmodel.inference.pool import Pool
from costmodel.inference.runnable import DEEPEP_FAMILIES, DEEPEP_THROUGHPUT_RANKS
from costmodel.inference.speculation import Speculation
from costmodel.inference.workload import Role, Workload
from costmodel.models.attention import LatentAttention

MODEL, DRAFTER = Variable("MODEL"), Variable("DRAFTER")
NODE_ADDR, NODE_RANK, MASTER_ADDR = Variable("NODE_ADDR"), Variable("NODE_RANK"), Variable("MASTER_ADDR")

PORTS: dict[Role, int] = {"prefill": 8100, "decode": 8200}
ROUTER_PORT = 8000
DTYPES: dict[Format, str] = {"fp16": "float16", "fp32": "float32", "tf32": "float32"}
"""The formats that an engine must be asked for. Otherwise it keeps the checkpoint's 16 bits."""

DEEPEP_NODE_GPUS = 8
DEEPEP_QUEUE_DEPTH = 1024


@dataclass(frozen=True)
class Server:
    """One instance of a pool's layout."""

    pool: Pool
    speculation: Speculation | None
    """The decoding pool's, where the engine can run it. A prefill server needs it too, to fill the drafter's cache."""

    @property
    def role(self) -> Role:
        return self.pool.role

    @property
    def workload(self) -> Workload:
        return self.pool.workload

    @property
    def layout(self) -> Layouts:
        return self.pool.layout

    @property
    def tp(self) -> int:
        return int(self.layout.tp[0])

    @property
    def pp(self) -> int:
        return int(self.layout.pp[0])

    @property
    def ep(self) -> int:
        return int(self.layout.ep[0])

    @property
    def gpus(self) -> int:
        return int(self.layout.instance_gpus[0])

    @property
    def stage_gpus(self) -> int:
        return self.gpus // self.pp

    @property
    def dp(self) -> int:
        """The replicas that share this server's experts."""
        return int(self.layout.attention_replicas[0])

    @property
    def count(self) -> int:
        return int(self.layout.instances[0])

    @property
    def redundant_experts(self) -> int:
        return redundant_experts(self.workload.model, self.ep)

    @property
    def family(self) -> str:
        return self.workload.nodes.sheet.family

    @property
    def has_latent_attention(self) -> bool:
        return any(isinstance(layer, LatentAttention) for layer in self.workload.model.block_layers)

    @property
    def tokens_per_decode(self) -> int:
        """What one request adds to a step: its last token, and any drafts to verify."""
        return 1 + (self.speculation.draft_tokens if self.speculation else 0)

    @property
    def request_tokens(self) -> int:
        return self.workload.input_tokens + self.workload.output_tokens

    @property
    def is_beyond_model(self) -> bool:
        return self.request_tokens > (self.workload.model.max_positions or math.inf)

    def context_tokens(self, reserved: int = 0) -> int:
        """The pool's limit, with any tokens that the engine keeps back. Engines refuse one beyond the model's own."""
        wanted = max(self.pool.max_context_tokens, self.request_tokens + reserved)
        return wanted if self.is_beyond_model else min(wanted, self.workload.model.max_positions or wanted)

    @property
    def quantizes_on_loading(self) -> bool:
        """Only fp8 can be made from 16-bit weights without calibration."""
        return self.workload.precisions.weights == "fp8" and not self.workload.model.quantization

    @property
    def caches_prefixes(self) -> bool:
        return bool(self.workload.prefix_cache_hit_rate or self.workload.shared_prefix_tokens)

    @property
    def address_flags(self) -> dict[str, object]:
        """A router must reach a separate pool's servers. Others listen where the engine does by default."""
        return {} if self.role == "both" else {"host": NODE_ADDR, "port": PORTS[self.role]}

    def nodes(self, *groups: int) -> int:
        """The fewest nodes with equal shares, where each of these groups of GPUs is within a node or on whole ones."""
        shares = (gpus for gpus in divisors(self.gpus) if gpus <= self.workload.nodes.gpus_per_node)
        return self.gpus // max(gpus for gpus in shares if all(nested(gpus, group) for group in groups))

    @property
    def needs_all_to_all(self) -> bool:
        """Within a node the engines' default, an all-gather, is as good, but it cannot be overlapped."""
        return self.dp > 1 and (self.pool.overlap or self.ep > self.workload.nodes.gpus_per_node)

    def why_no_deepep(self, nodes: int) -> str | None:
        if self.family not in DEEPEP_FAMILIES:
            return "DeepEP needs NVIDIA's Hopper or later"
        if self.role != "decode" and self.ep not in DEEPEP_THROUGHPUT_RANKS:
            return f"DeepEP has no kernels for prompts at ep {self.ep}"
        node_gpus = self.gpus // nodes
        if self.ep > node_gpus != DEEPEP_NODE_GPUS and self.ep > self.workload.nodes.domain_gpus:
            return f"DeepEP needs {DEEPEP_NODE_GPUS} GPUs in each node"
        return None


@dataclass(frozen=True)
class Start:
    """How one server is started."""

    nodes: int
    commands: dict[str, str]
    """Each line, under the nodes that run it."""
    notes: list[str]


@dataclass(frozen=True)
class Router:
    command: str
    notes: list[str]


@dataclass(frozen=True)
class Launcher:
    """One engine's way to start servers, and to join separate pools."""

    title: str
    version: str
    start: Callable[[Server], Start]
    router: Callable[[Server, Server], Router]
    why_no_speculation: Callable[[Server], str | None]
    own_ports: dict[Role, str]
    """What must differ between servers on one node, beside their GPUs."""


def nested(one: int, other: int) -> bool:
    return one % other == 0 or other % one == 0


def round_up(value: float, multiple: int) -> int:
    return math.ceil(value / multiple) * multiple


def said(*sentences: tuple[object, str]) -> list[str]:
    """Each sentence whose condition holds."""
    return [sentence for applies, sentence in sentences if applies]


def deepep_queue_depth(dispatch_tokens: int) -> int | None:
    """NVSHMEM_QP_DEPTH, where the default is too small for DeepEP's low-latency kernels."""
    needed = 2 * (dispatch_tokens + 1)
    return 2 ** math.ceil(math.log2(needed)) if needed > DEEPEP_QUEUE_DEPTH else None


def all_gather_note(reason: str) -> str:
    return f"{reason}, so the command gathers every token on every GPU. That is slower than the priced all-to-all."


def no_overlap_note(reason: str) -> str:
    return f"{reason}, so the command does not overlap two half-batches, and is slower than priced."


def checkpoint_note(server: Server, *, quantizes: bool) -> str:
    precisions = server.workload.precisions
    if quantizes:
        return "Set MODEL to the 16-bit checkpoint, which is quantized to fp8 as it loads."
    if is_low_precision(precisions.weights):
        return f"Set MODEL to a checkpoint with {precisions.weights} weights and {precisions.activations} activations."
    return f"Set MODEL to the {'unquantized ' * bool(server.workload.model.quantization)}checkpoint's name or folder."


def kv_cache_type(server: Server, names: dict[Format, str]) -> tuple[str | None, list[str]]:
    """The engine's name for the cache's format, of those that it has here, and a note if fp8 must stand in."""
    kv, published = server.workload.precisions.kv, server.workload.model.quantization
    if not is_low_precision(kv) and not (published and published.kv):
        return None, []
    if kv in names:
        return names[kv], []
    if not is_low_precision(kv):
        return None, [f"The engine takes the KV cache's format from the checkpoint, not the planned {kv}."]
    size = "is the same size" if kv == "int8" else "holds half as many tokens"
    return names["fp8"], [f"The engine has no {kv} KV cache for this model and GPU. The command has fp8, which {size}."]


def router_workers() -> str:
    """The flags of vLLM's and SGLang's routers: one for each address in two arrays."""
    return " ".join(f'"${{{role.upper()}_SERVERS[@]/#/--{role}=http://}}"' for role in PORTS)
