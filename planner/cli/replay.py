"""`ridgeline replay`: a serving spec against a trace of real requests."""

from typing import Annotated

import typer

from costmodel.catalog.builtin import builtin_catalog
from costmodel.kinds import prepare_replay
from planner.cli.arguments import AsJson, SpecFile
from planner.cli.files import opened, print_result, read_spec_file, refusing_bad_input
from planner.presentation.replay import summarise_replay


def replay(
    file: SpecFile,
    trace: Annotated[str, typer.Argument(metavar="TRACE", help="Azure's CSV or Mooncake's JSON Lines.")],
    as_json: AsJson = False,
) -> None:
    """Replay a trace of requests against a serving spec, and find the replicas that it needs."""
    from planner.files.traces import read_trace  # It loads pandas, which other commands start without.

    with refusing_bad_input():
        spec = read_spec_file(file)
        with opened(trace) as stream:
            requests = read_trace(stream)
        print_result(prepare_replay(spec, requests, builtin_catalog())(), as_json=as_json, in_words=summarise_replay)
