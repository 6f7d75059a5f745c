"""Gives the commands of many plans to the frameworks' own parsers and checks. It needs no GPU.

python -m tests.launchers [megatron] [torchtitan] [trl] [start]
"""

import collections
import contextlib
import importlib
import io
import os
import sys
import traceback
import warnings
from unittest import mock

from torch.distributed.run import get_args_parser

from costmodel import SpecError, estimate
from tests.support.launch_plans import Line, catalog_specs, usual_specs

CHECKERS = {
    "pretrain_gpt.py": "megatron",
    "pretrain_hybrid.py": "megatron",
    "torchtitan.train": "torchtitan",
    "trl.scripts.sft": "trl",
    "trl.scripts.dpo": "trl",
}


def check_torchrun(plan, line):
    per_node = plan["hardware"]["gpus_per_node"]
    given = {"$NODE_RANK": "0", "$NODE_GPUS": str(per_node)}
    nodes = get_args_parser().parse_args([given.get(word, word) for word in line.torchrun + line.arguments])
    assert nodes.training_script_args == line.arguments
    assert 0 <= int(nodes.nnodes) * int(nodes.nproc_per_node) - plan["gpus"] < per_node


def check(spec, plan, line):
    if "--nnodes" in line.torchrun:
        check_torchrun(plan, line)
    checker = importlib.import_module(f"tests.launchers.check_{CHECKERS[line.program]}")
    with mock.patch.dict(os.environ, line.environment), contextlib.redirect_stdout(io.StringIO()):
        checker.check(spec, plan, line)


def main(wanted):
    warnings.simplefilter("ignore")
    counts = collections.Counter()
    for spec in usual_specs() + catalog_specs() if wanted - {"start"} else ():
        try:
            plan = estimate(spec)
        except SpecError:
            continue
        command = plan["launch"]["command"]
        if command is None or (name := CHECKERS[(line := Line.of(command)).program]) not in wanted:
            continue
        try:
            check(spec, plan, line)
            counts[name, "accepted"] += 1
        except (Exception, SystemExit):
            counts[name, "refused"] += 1
            print(f"{spec}\n{command}\n{traceback.format_exc(limit=-1)}", flush=True)
    if "start" in wanted:
        for started in importlib.import_module("tests.launchers.start_trl").start_all():
            counts["start", "accepted" if started else "refused"] += 1
    for (name, verdict), count in sorted(counts.items()):
        print(f"{name}: {count} {verdict}")
    return not counts or any(verdict == "refused" for _, verdict in counts)


sys.exit(main(set(sys.argv[1:]) or {*CHECKERS.values(), "start"}))
