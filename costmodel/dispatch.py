"""From a spec to its result, whatever its kind."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

from costmodel.catalog import Catalog
from costmodel.catalog.builtin import builtin_catalog
from costmodel.catalog.corrections import AppliedCalibration
from costmodel.catalog.resolve import Hardware, NamedModel, resolve_hardware, resolve_model
from costmodel.catalog.warnings import datasheet_warnings
from costmodel.core.constants import Constants, builtin_constants
from costmodel.core.errors import SpecError
from costmodel.explore.chain import ChainResult, estimate_chain
from costmodel.explore.collective import CollectiveResult, estimate_collective
from costmodel.explore.matmul import MatmulResult, estimate_matmul
from costmodel.explore.model import ModelResult, estimate_model
from costmodel.explore.precision import PrecisionResult, estimate_precision
from costmodel.inference.job import ServingJob
from costmodel.inference.layouts import candidates
from costmodel.inference.plan import plan_inference
from costmodel.inference.replay import ReplayResult, check_replay, replay
from costmodel.inference.result import InferenceResult
from costmodel.inference.simulation import Requests
from costmodel.inference.spec import InferenceSpec
from costmodel.ranking import with_ranking
from costmodel.spec import parse_spec
from costmodel.spec.explore import ChainSpec, CollectiveSpec, MatmulSpec, ModelSpec, PrecisionSpec
from costmodel.training.job import TrainingJob
from costmodel.training.plan import plan_training
from costmodel.training.result import TrainingResult
from costmodel.training.sizing import check_training
from costmodel.training.spec import TrainingSpec

AnyResult: TypeAlias = (
    TrainingResult | InferenceResult | ModelResult | MatmulResult | ChainResult | CollectiveResult | PrecisionResult
)


@dataclass(frozen=True)
class Prepared:
    """A spec that is known to have an answer."""

    run: Callable[[], AnyResult]
    entries: Catalog
    """Only the entries that the spec uses. Estimating against these alone gives the same result."""
    job: TrainingJob | ServingJob | None = None
    """The job on the spec's own hardware, for the kinds that have one."""


def prepare(document: object, catalog: Catalog, constants: Constants | None = None) -> Prepared:
    """Does all that can refuse a spec, raising `SpecError`, and leaves the search for `run`."""
    spec, constants = parse_spec(document), constants or builtin_constants()
    if isinstance(spec, ChainSpec):
        return Prepared(partial(estimate_chain, spec), Catalog())
    if isinstance(spec, PrecisionSpec):
        return Prepared(partial(estimate_precision, spec), Catalog())
    if isinstance(spec, ModelSpec):
        named = resolve_model(spec.model, catalog)
        return Prepared(partial(estimate_model, spec, named), named.entries)

    hardware = resolve_hardware(spec.hardware, catalog)
    if isinstance(spec, MatmulSpec):
        matmul = estimate_matmul(spec, hardware, constants)
        matmul["warnings"] += _slips(hardware)
        return Prepared(lambda: matmul, hardware.entries)
    calibration = AppliedCalibration.of(spec.kind, hardware, catalog)
    if isinstance(spec, CollectiveSpec):
        collective = estimate_collective(spec, hardware, constants, calibration)
        collective["warnings"] += _slips(hardware)
        return Prepared(lambda: collective, hardware.entries | calibration.entries)

    named = resolve_model(spec.model, catalog)
    jobs = [_checked_job(spec, named, hardware, constants, calibration)]
    entries = named.entries | hardware.entries | calibration.entries
    for index, choice in enumerate(spec.compare_hardware or ()):
        field = f"compare_hardware.{index}"
        other = resolve_hardware(choice, catalog, field)
        calibration = AppliedCalibration.of(spec.kind, other, catalog)
        try:
            jobs.append(_checked_job(spec, named, other, constants, calibration))
        except SpecError as error:
            raise SpecError.at(field, f"The job cannot run on this. {error}") from None
        entries |= other.entries | calibration.entries
    return Prepared(partial(_ranked, jobs), entries, jobs[0])


def _checked_job(
    spec: TrainingSpec | InferenceSpec,
    named: NamedModel,
    hardware: Hardware,
    constants: Constants,
    calibration: AppliedCalibration,
) -> TrainingJob | ServingJob:
    if isinstance(spec, TrainingSpec):
        training = TrainingJob(named, hardware, constants, spec).tuned(calibration)
        check_training(training)
        return training
    serving = ServingJob(named, hardware, constants, spec).tuned(calibration)
    serving.device.units_for(serving.precisions.maths)
    candidates(serving, spec.gpus)
    return serving


def _ranked(jobs: list[TrainingJob | ServingJob]) -> TrainingResult | InferenceResult:
    plans = [plan_training(job) if isinstance(job, TrainingJob) else plan_inference(job) for job in jobs]
    used = [f"{facts['version']} of {facts['cluster']}" for plan in plans if (facts := plan["calibration"])]
    if used and len(plans) > 1:
        plans[0]["assumptions"].append(
            f"The ranking uses calibration {' and '.join(dict.fromkeys(used))}, and no other."
        )
    plans[0]["warnings"] += [slip for job in jobs for slip in _slips(job.hardware)]
    return with_ranking(plans)


def _slips(hardware: Hardware) -> list[str]:
    """In a datasheet that the spec writes out. Those in the catalog were checked on their way in."""
    return [] if hardware.entries.accelerators else datasheet_warnings(hardware.sheet)


def prepare_replay(document: object, requests: Requests, catalog: Catalog) -> Callable[[], ReplayResult]:
    """As `prepare`, for a serving spec against a trace."""
    spec = parse_spec(document)
    if not isinstance(spec, InferenceSpec):
        raise SpecError.at("kind", "Only a serving spec can be replayed. Give kind: inference.")
    hardware = resolve_hardware(spec.hardware, catalog)
    job = ServingJob(resolve_model(spec.model, catalog), hardware, builtin_constants(), spec)
    job = job.tuned(AppliedCalibration.of(spec.kind, hardware, catalog))
    check_replay(job, requests)
    return partial(replay, job, requests)


def estimate(spec: Mapping[str, Any]) -> dict[str, Any]:
    """The result for one spec, against the built-in catalog. Raises `SpecError` for bad input."""
    return dict(prepare(spec, builtin_catalog()).run())
