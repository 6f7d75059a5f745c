"""`ridgeline replay`: a serving spec against a trace of real requests."""

from typing import Annotated

import typer

from costmodel.kinds import prepare_replay
from planner.cli.arguments import AsJson, CatalogFiles, Check, SpecFile
from planner.cli.check import passes_check
from planner.cli.files import (
    Status,
    catalog_with,
    file_name,
    flags,
    opened,
    print_result,
    read_spec_file,
    refusing_bad_input,
)
from planner.presentation.replay import summarise_replay


def replay(
    file: SpecFile,
    trace: Annotated[str, typer.Argument(metavar="TRACE", help="Azure's or BurstGPT's CSV, or Mooncake's JSON Lines.")],
    time_unit: Annotated[
        str | None, typer.Option(metavar="UNIT", help="Of times that are plain numbers: s, ms, us, ns or days.")
    ] = None,
    start_s: Annotated[
        str | None, typer.Option(metavar="SECONDS", help="After the first request. By default, where it is busiest.")
    ] = None,
    duration_s: Annotated[
        str | None, typer.Option(metavar="SECONDS", help="How much to replay. By default, as much as fits.")
    ] = None,
    catalogs: CatalogFiles = None,
    check: Check = False,
    as_json: AsJson = False,
) -> None:
    """Replay a trace of requests against a serving spec, and find the replicas that it needs."""
    from planner.files.traces import TraceOptions, read_trace  # It loads pandas, which others start without.

    with refusing_bad_input(flags(*TraceOptions.model_fields) | {"trace": file_name(trace)}):
        spec, catalog = read_spec_file(file), catalog_with(catalogs)
        options = TraceOptions.parse({"time_unit": time_unit, "start_s": start_s, "duration_s": duration_s})
        with opened(trace) as stream:
            read = read_trace(stream, options)
        result = read.noted_in(prepare_replay(spec, read.requests, catalog)())
    print_result(result, as_json=as_json, in_words=summarise_replay)
    if check and not passes_check(file_name(file), result):
        raise typer.Exit(Status.CHECK_FAILED)
