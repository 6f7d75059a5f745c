"""The commands that start a serving plan, and how many times to run each."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from costmodel.core.wording import SOFTWARE_NAMES, counted
from costmodel.inference.layouts import Layouts
from costmodel.inference.servers import PoolServers, ServingLaunch
from planner.presentation.summary import Command, Summary


def with_commands(summary: Summary, plan: Mapping[str, Any]) -> Summary:
    launch: ServingLaunch | None = plan.get("launch")
    if not launch:  # Earlier releases wrote only one server's command.
        layout = Layouts.of(plan["layout"], plan["replicas"] * plan["layout"]["tp"] * plan["layout"]["pp"])
        count, line = int(layout.instances[0]), plan["launch_command"]
        commands = [Command(_run(count, "once for each server" * (count > 1)), line)]
        note = f"Start {_servers(count, int(layout.instance_gpus[0]))}."
        return replace(summary, command=line, commands=commands, command_note=note)
    pools, router = launch["servers"], launch["router"]
    commands = [command for pool in pools for command in _commands(pool, launch["engine"])]
    servers = " and ".join(_servers(pool["count"], pool["gpus"], pool["pool"]) for pool in pools)
    return replace(
        summary,
        command=launch["command"],
        commands=commands + ([Command(_run(1, "the router, when the servers are up"), router)] if router else []),
        command_notes=[f"These are for {SOFTWARE_NAMES[launch['engine']]} {launch['version']}.", *launch["notes"]],
        command_note=f"In all, start {servers}{', then the router' if router else ''}.",
    )


def _commands(pool: PoolServers, engine: str) -> list[Command]:
    count, nodes, lines, noun = pool["count"], pool["nodes"], pool["commands"], _noun(pool["pool"])
    each = f"each {noun}" if count > 1 else f"the {noun}"
    if nodes == 1:
        places = [_run(count, f"{'once ' * (count > 1)}for {each} of {counted(pool['gpus'], 'GPU')}")]
    elif engine == "sglang":
        places = [_run(count * nodes, f"on all {nodes:,} nodes of {each}")]
    else:  # vLLM has a second line for the other nodes, and TensorRT-LLM starts those itself.
        others = "other node" if nodes == 2 else f"other {nodes - 1:,} nodes"
        places = [_run(count, f"on the first node of {each}"), _run(count * (nodes - 1), f"on the {others} of {each}")]
    return [Command(where, line) for where, line in zip(places, lines, strict=False)]


def _run(times: int, where: str) -> str:
    return f"Run this {'once' if times == 1 else f'{times:,} times'}{f': {where}' * bool(where)}"


def _noun(pool: str) -> str:
    return "server" if pool == "both" else f"{pool} server"


def _servers(count: int, gpus: int, pool: str = "both") -> str:
    return f"{counted(count, _noun(pool))} of {counted(gpus, 'GPU')}"
