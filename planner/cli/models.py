"""The `model` commands."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from costmodel.core.errors import SpecError, quoted
from planner.cli.arguments import AsJson, DryRun
from planner.cli.files import flags, opened, print_json, refusing_bad_input
from planner.cli.startup import django_started
from planner.cli.terminal import printable, say
from planner.files.paths import PathError

if TYPE_CHECKING:
    from planner.catalog.model_imports import Candidate, ImportedModel

commands = typer.Typer(help="List and import the site's language models.")

HEADLINES = {
    "added": ("Added", "Would add"),
    "changed": ("Changed", "Would change"),
    "unchanged": ("Already in the catalog:",) * 2,
}


@commands.command("list")
def list_models() -> None:
    """Print each model's key, parameters and name."""
    with django_started(migrate=True):
        from planner.model_configs.models import ModelConfig

        for row in ModelConfig.objects.all():
            typer.echo(f"{row.key}\t{dict(row.counts)['params_total']}\t{printable(row.name)}")


@commands.command("import")
def import_(
    sources: Annotated[
        list[str],
        typer.Argument(metavar="SOURCE", help="A Hugging Face id, a config.json, its folder, or - to read input."),
    ],
    key: Annotated[str | None, typer.Option(help="What specs will call it. An existing key is replaced.")] = None,
    name: Annotated[str | None, typer.Option(help="What reports will call it.")] = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Add models to the catalog: all of them, or none if one is refused."""
    with django_started(migrate=True), refusing_bad_input(flags("key", "name") | {"hf_id": ""}):
        from planner.accounts.users import first_admin
        from planner.catalog.model_imports import import_models

        if len(sources) > 1 and (key or name):
            raise SpecError.at("", "--key and --name are for one model at a time.")
        candidates = [_candidate(source, key, name) for source in sources]
        reports = import_models(user=first_admin(), candidates=candidates, dry_run=dry_run)
    if as_json:
        print_json(reports)
        return
    for line in (line for report in reports for line in _lines(report)):
        say(line)


def _candidate(source: str, key: str | None, name: str | None) -> "Candidate":
    from planner.catalog.model_imports import ModelImport, candidate_for
    from planner.model_configs.config_files import QUANT_CONFIG, has_quantization, read_config, read_quant_config

    if not _is_local(source):
        return candidate_for(ModelImport.parse({"hf_id": source, "key": key, "name": name}))
    file = Path(source, "config.json") if Path(source).is_dir() else Path(source)
    label = file.name if file.name.lower() != "config.json" else f"{file.absolute().parent.name}/{file.name}"
    try:
        config, beside = read_config(_contents(file)), file.with_name(QUANT_CONFIG)
        is_read = file.name.lower() == "config.json" and beside.exists() and not has_quantization(config)
        quant_config = read_quant_config(_contents(beside)) if is_read else None
        asked = ModelImport.parse({"hf_config": config, "hf_quant_config": quant_config, "key": key, "name": name})
        return candidate_for(asked, "" if source == "-" else label)
    except PathError:
        raise
    except SpecError as error:
        raise SpecError.at(printable(source), str(error)) from None


def _contents(file: Path) -> bytes:
    from planner.model_configs.config_files import MAX_CONFIG_BYTES

    with opened(str(file)) as stream:
        return stream.read(MAX_CONFIG_BYTES + 1)


def _is_local(source: str) -> bool:
    """Whether a source is a file rather than a Hugging Face id. What looks like a path counts, even if missing."""
    looks_like_path = source.lower().endswith(".json") or source.startswith((".", "/", "~"))
    return "://" not in source and (source == "-" or looks_like_path or os.path.exists(source))  # noqa: PTH110


def _lines(report: "ImportedModel") -> list[str]:
    counts = report["counts"]
    state = f", and {counts['state_bytes']:,} bytes of state a sequence" if counts["state_bytes"] else ""
    return [
        f"{HEADLINES[report['action']][report['dry_run']]} {report['key']} ({report['name']})",
        f"  {counts['params_total']:,} parameters, {counts['params_active']:,} of them active",
        f"  {counts['kv_bytes_per_token']:,} bytes of KV cache a token{state}",
        *(f"  {each['field']}: {quoted(each['before'])} -> {quoted(each['after'])}" for each in report["changes"]),
        *(f"  {sentence}" for sentence in report["assumptions"]),
    ]
