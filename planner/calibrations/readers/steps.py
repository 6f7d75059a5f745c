"""Training step times, from a table or from JSON. A row or an object is one run."""

from collections.abc import Iterator, Mapping
from typing import Any, get_args

from costmodel.core.documents import Document, folded_keys
from costmodel.core.errors import SpecError, listed, quoted
from costmodel.core.units import MILLI
from costmodel.hardware.datasheet import Devices
from costmodel.training.spec import STACK_ALIASES, Optimizer, TrainingLayout, TrainingRecipe
from planner.calibrations.readers.drafts import (
    FILE,
    MAX_FILE_BYTES,
    MAX_FILE_RUNS,
    NO_OFFLOAD,
    Draft,
    Measure,
    Reading,
    RunSettings,
    picked,
    require,
    within,
)
from planner.files.headers import bare_title
from planner.files.tables import Rows, read_table

TIMES = ("step_time_s", "step_time_ms", "tokens_per_s_per_gpu")
WORDS = (
    *("model", "precision", "stack", "method", "lora_targets", "recompute", "accelerator"),
    *("optimizer", "gradient_precision", "offload"),
)
SWITCHES = ("flash_attention", "sequence_parallel", "master_weights", "fused_loss", "compiled")
COUNTS = (
    *("gpus", "seq_len", "global_batch", "year", "lora_rank", "document_tokens"),
    *("tp", "pp", "vpp", "cp", "ep", "dp", "micro_batch", "zero_stage", "zero_group"),
)
SETTINGS = (*WORDS, *SWITCHES, *COUNTS)
OTHER_TITLES = {
    "stack": ("framework",),
    "optimizer": ("optim",),
    "compiled": ("torch_compile",),
    "gpus": ("num_gpus", "world_size"),
    "seq_len": ("seq_length", "sequence_length"),
    "global_batch": ("global_batch_size",),
    "micro_batch": ("micro_batch_size",),
    "tp": ("tensor_parallel_size", "tensor_model_parallel_size"),
    "pp": ("pipeline_parallel_size", "pipeline_model_parallel_size"),
    "cp": ("context_parallel_size",),
    "ep": ("expert_parallel_size", "expert_model_parallel_size"),
}
COLUMNS = {name: (name, *OTHER_TITLES.get(name, ())) for name in (*SETTINGS, *TIMES)}
NO_VALUE = ("n/a", "-", "null", "nan", "oom")
SPEC_DEFAULTS = {"optimizer": "adamw", "offload": NO_OFFLOAD, "lora_targets": "all"}
"""Left out of a run's spec, so that a run has one fingerprint whether or not its file spells them out."""

NEEDS = {
    "model": "which model ran",
    "gpus": "how many GPUs ran",
    "seq_len": "how long the sequences were",
    "global_batch": "how many sequences a step took",
    "precision": "the precision of the maths",
}
NEEDS_ON_SEVERAL_GPUS = {"tp": "the tensor-parallel size", "pp": "the pipeline's depth"}
ANY_TOKENS = 10**12
"""A spec needs a number of tokens, on which a step's time does not depend."""


class _Measurements(Document):
    step_time_s: Measure | None = None
    step_time_ms: Measure | None = None
    tokens_per_s_per_gpu: Measure | None = None
    dp: Devices | None = None


def read_steps_table(data: bytes, given: Mapping[str, Any]) -> Reading:
    reading, any_time = Reading(), " or ".join(TIMES)
    columns = {**COLUMNS, "any_time": (any_time, *TIMES)}
    chunks = read_table(
        data, columns, required=["any_time"], field=FILE, most_bytes=MAX_FILE_BYTES, most_rows=MAX_FILE_RUNS
    )
    for rows in chunks:
        _warn_of_unread(reading, rows.header.others)
        cells = {name: dict(_column(rows, name)) for name in COLUMNS}
        for line in rows.lines.tolist():
            _add(reading, f"Row {line:,}", {name: cells[name][line] for name in COLUMNS if line in cells[name]}, given)
    return reading


def _column(rows: Rows, name: str) -> Iterator[tuple[Any, Any]]:
    """The filled cells, by row. A count with a unit, like 8k, stays text for the spec to read."""
    text = rows.text(name)
    filled = ~text.str.lower().isin(["", *NO_VALUE])
    as_text = filled & (name in (*WORDS, *SWITCHES) or (name in COUNTS and text.str.fullmatch(r"[0-9]+ ?[kKmM]")))
    yield from text[as_text].items()
    if (filled & ~as_text).any():
        yield from rows.where(filled & ~as_text).numbers(name).items()


def add_steps_object(reading: Reading, where: str, document: Mapping[str, Any], given: Mapping[str, Any]) -> None:
    """Adds a JSON run, whose keys are a table's columns. Those that a spec nests may be nested here too."""
    values = folded_keys(document)
    for group, renamed in (("layout", {}), ("recipe", {}), ("stack", {"name": "stack"})):
        if isinstance(values.get(group), Mapping):
            values |= {renamed.get(key, key): value for key, value in folded_keys(values.pop(group)).items()}
    ours = {bare_title(title): name for name, titles in COLUMNS.items() for title in titles}
    _warn_of_unread(reading, [key for key in values if bare_title(key) not in ours])
    known: dict[str, Any] = {}
    for key, value in values.items():
        name = ours.get(bare_title(key))
        if not name or value is None:
            continue
        if name in known and known[name] != value:
            raise SpecError.at(FILE, f"{where} gives {name} twice, with different values. Keep one.")
        known[name] = value
    if not any(bare_title(key) in map(bare_title, TIMES) for key in values):
        formats = f"A training run needs {' or '.join(TIMES)}, and a vLLM result comes from `vllm bench serve`."
        raise SpecError.at(FILE, f"{where} holds no measurement. {formats}")
    _add(reading, where, known, given)


def _warn_of_unread(reading: Reading, names: list[str]) -> None:
    if names:
        reading.warn(f"These are not read: {listed([quoted(name) for name in names], most=20)}.")


def _add(reading: Reading, where: str, own: dict[str, Any], given: Mapping[str, Any]) -> None:
    written_out = {"model": own.pop("model")} if isinstance(own.get("model"), Mapping) else {}
    try:
        measurements = _Measurements.parse(picked(own, *_Measurements.model_fields))
        settings = RunSettings.parse(picked(own, *RunSettings.model_fields)).given() | written_out
    except SpecError as error:
        raise within(where, error) from None
    measured = _measured(measurements)
    if not measured:
        reading.warn(f"{where} has no time, and is left out.")
        return
    for name in settings.keys() & given.keys():
        if settings[name] != given[name]:
            reading.warn(f"Where the file gives its own {name}, that is taken, not the one given beside it.")
    values = _in_a_specs_words(reading, {**given, **settings})
    require(values, where, NEEDS | (NEEDS_ON_SEVERAL_GPUS if values.get("gpus") != 1 else {}))
    layout = {"tp": 1, "pp": 1, "vpp": 1, "cp": 1} | picked(values, *TrainingLayout.model_fields)
    if measurements.dp and measurements.dp * layout["tp"] * layout["pp"] * layout["cp"] != values["gpus"]:
        raise SpecError.at(FILE, f"{where}: dp × tp × pp × cp must be gpus ({values['gpus']:,}). Correct one of them.")
    stack = picked({**values, "name": values.get("stack")}, "name", "year", "flash_attention")
    spec = {"kind": "training", **picked(values, *NEEDS, "method", "lora_rank", "lora_targets", "document_tokens")}
    spec |= {"tokens": ANY_TOKENS, **_recipe(values)}
    accelerator = str(own.get("accelerator", "")).strip().lower()
    reading.add(Draft(where, spec | {"stack": stack, "layout": layout}, measured, accelerator))


def _in_a_specs_words(reading: Reading, values: dict[str, Any]) -> dict[str, Any]:
    if "stack" in values:
        values["stack"] = STACK_ALIASES.get(values["stack"], values["stack"])
    if "optimizer" in values:
        values["optimizer"] = _optimizer(reading, values["optimizer"])
    return {name: value for name, value in values.items() if value != SPEC_DEFAULTS.get(name)}


def _optimizer(reading: Reading, name: str) -> str:
    """Reads trainers' own names, such as `adamw_torch_fused` and `paged_adamw_8bit`."""
    if "adam" in name:
        return "adamw_8bit" if "8bit" in bare_title(name) else "adamw"
    if name in get_args(Optimizer):
        return name
    reading.warn(f"The optimizer {quoted(name)} is not modelled, so its runs are priced with adamw.")
    return "adamw"


def _recipe(values: Mapping[str, Any]) -> dict[str, Any]:
    """The spec's `recipe` key, or no key for a run that says nothing of it."""
    recipe = picked(values, *TrainingRecipe.model_fields)
    if "offload" in recipe:
        recipe["offload"] = recipe["offload"].split("+")
    return {"recipe": recipe} if recipe else {}


def _measured(measurements: _Measurements) -> dict[str, float]:
    """The step time if the run gives it, and otherwise its throughput. Either follows from the other."""
    if measurements.step_time_s:
        return {"step_time_s": measurements.step_time_s}
    if measurements.step_time_ms:
        return {"step_time_s": round(measurements.step_time_ms * MILLI, 12)}
    return picked(dict(measurements), "tokens_per_s_per_gpu")
