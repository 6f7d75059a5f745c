"""The commands that start a serving plan: each pool's servers, and the router that joins separate pools."""

import textwrap
from typing import Literal

from typing_extensions import TypedDict

from costmodel.core.wording import counted
from costmodel.inference.pool import Pool
from costmodel.inference.servers import sglang, trtllm, vllm
from costmodel.inference.servers.server import PORTS, Launcher, Server, Start, said
from costmodel.inference.workload import Role

LaunchedEngine = Literal["vllm", "sglang", "trtllm"]

_LAUNCHERS: dict[LaunchedEngine, Launcher] = {
    "vllm": vllm.LAUNCHER,
    "sglang": sglang.LAUNCHER,
    "trtllm": trtllm.LAUNCHER,
}
_VARIABLES = {
    "DRAFTER": "Set DRAFTER to the drafter's checkpoint.",
    "MASTER_ADDR": "Set MASTER_ADDR to the address of a server's first node.",
    "NODE_RANK": "Set NODE_RANK to each node's number within its server, where the first is 0.",
    "HOSTFILE": "Set HOSTFILE to a file that lists a server's nodes for MPI, with this one first.",
    "NODE_ADDR": "Set NODE_ADDR to each node's own address, on a private network: the servers ask for no key.",
}
_VISIBLE_DEVICES = {"nvidia": "GPUs in CUDA_VISIBLE_DEVICES", "amd": "GPUs in HIP_VISIBLE_DEVICES"}
_COMMENT_WIDTH = 100


class PoolServers(TypedDict):
    pool: Role
    count: int
    """The servers to start. With data-parallel attention, each holds several replicas."""
    gpus: int
    """Of each server."""
    nodes: int
    """Of each server."""
    commands: list[str]
    """Lines of bash that start one server. Of two, the first is for its first node and the second for the others."""


class ServingLaunch(TypedDict):
    engine: LaunchedEngine
    version: str
    """The engine's release that the commands are written for."""
    servers: list[PoolServers]
    router: str | None
    """The line that joins separate pools. Null for one pool."""
    notes: list[str]
    """What to set and install, and where the engine cannot do what was planned."""
    command: str
    """All of it as commented bash."""


def launch(pools: list[Pool]) -> ServingLaunch:
    """For one pool that does both phases, or a prefill and a decode pool."""
    pools = sorted(pools, key=lambda pool: pool.role != "prefill")
    name = pools[0].workload.engine.name
    engine: LaunchedEngine = "vllm" if name == "other" else name
    launcher = _LAUNCHERS[engine]

    servers, speculation_notes = _servers(pools, launcher)
    starts = [(server, launcher.start(server)) for server in servers]
    router = launcher.router(*servers) if len(servers) > 1 else None
    lines = " ".join(line for _, start in starts for line in start.commands.values())
    notes = [
        *_by_pool({server.role: start.notes + _server_notes(server, start, launcher) for server, start in starts}),
        *speculation_notes,
        *(sentence for variable, sentence in _VARIABLES.items() if f'"${variable}"' in lines),
        *(router.notes + _router_notes() if router else _balancer_notes(servers[0])),
    ]
    blocks = [_comments(f"For {launcher.title} {launcher.version}.", *notes), *(_block(*each) for each in starts)]
    if router:
        blocks.append(f"{_comments('The router, once the servers are up.')}\n{router.command}")
    return {
        "engine": engine,
        "version": launcher.version,
        "servers": [
            {
                "pool": server.role,
                "count": server.count,
                "gpus": server.gpus,
                "nodes": start.nodes,
                "commands": list(start.commands.values()),
            }
            for server, start in starts
        ],
        "router": router.command if router else None,
        "notes": notes,
        "command": "\n\n".join(blocks),
    }


def first_command(launch: ServingLaunch) -> str:
    """One line that starts one server, on its first node. Of separate pools, it is a prefill server."""
    return launch["servers"][0]["commands"][0]


def _servers(pools: list[Pool], launcher: Launcher) -> tuple[list[Server], list[str]]:
    """Both pools must lay out their caches alike, so they draft together or not at all."""
    speculation = pools[-1].workload.speculation
    servers = [Server(pool, speculation) for pool in pools]
    if speculation and (reason := next(filter(None, map(launcher.why_no_speculation, servers)), None)):
        note = f"{reason}, so the commands leave speculation out, and will not give the priced speed."
        return [Server(pool, None) for pool in pools], [note]
    return servers, []


def _server_notes(server: Server, start: Start, launcher: Launcher) -> list[str]:
    nodes, vendor = server.workload.nodes, server.workload.nodes.sheet.vendor.casefold()
    return said(
        (
            (server.count > 1 or server.role != "both") and 2 * server.gpus <= nodes.gpus_per_node,
            f"Give servers on one node their own {_VISIBLE_DEVICES.get(vendor, 'devices')}, "
            f"and their own {launcher.own_ports.get(server.role, '--port')}.",
        ),
        (
            start.nodes > 1 and server.gpus // start.nodes < nodes.gpus_per_node,
            f"A server's nodes take equal shares, so it uses {server.gpus // start.nodes} of each one's "
            f"{nodes.gpus_per_node} GPUs.",
        ),
        (
            server.is_beyond_model,
            "The engine refuses a context above the model's own. Extend that in the checkpoint's config, as with YaRN.",
        ),
        (
            server.context_tokens() < server.pool.max_context_tokens,
            f"The context limit is the model's own, {server.context_tokens():,} tokens. Longer requests are refused.",
        ),
        (
            vendor not in ("", "nvidia"),
            "TensorRT-LLM runs only on NVIDIA's GPUs. Plan with vLLM or SGLang."
            if launcher is trtllm.LAUNCHER
            else "The flags are those for NVIDIA's GPUs. This accelerator needs its own build of the engine, which may "
            "lack some.",
        ),
    )


def _by_pool(notes: dict[Role, list[str]]) -> list[str]:
    """Those that hold for every pool, then each pool's own under its name."""
    shared = [note for note in next(iter(notes.values())) if all(note in each for each in notes.values())]
    own = [f"{role.capitalize()} pool: {note}" for role, each in notes.items() for note in each if note not in shared]
    return shared + own


def _router_notes() -> list[str]:
    arrays = " and ".join(f"{role.upper()}_SERVERS=(host:{port} ...)" for role, port in PORTS.items())
    return [f"For the router, list each server's first node: {arrays}. It listens on localhost."]


def _balancer_notes(server: Server) -> list[str]:
    affinity = " that routes by prefix, or the cache will miss" if server.workload.prefix_cache_hit_rate else ""
    return said((server.count > 1, f"Put the {server.count:,} servers behind a load balancer{affinity}."))


def _block(server: Server, start: Start) -> str:
    kind = "" if server.role == "both" else f"{server.role} "
    heading = f"Start {counted(server.count, f'{kind}server')} of {counted(server.gpus, 'GPU')}"
    lines = [_comments(heading + f" on {start.nodes:,} nodes" * (start.nodes > 1) + ".")]
    for where, command in start.commands.items():
        lines += [_comments(f"{where}:"), command] if where else [command]
    return "\n".join(lines)


def _comments(*sentences: str) -> str:
    wrapper = textwrap.TextWrapper(_COMMENT_WIDTH, "# ", "#   ", break_long_words=False, break_on_hyphens=False)
    return "\n".join(map(wrapper.fill, sentences))
