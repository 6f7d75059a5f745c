"""A measured run as a function of the constants alone, so that a fit can try many settings in one pass."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from costmodel.calibration.measurements import Run
from costmodel.catalog import Catalog
from costmodel.catalog.builtin import builtin_catalog
from costmodel.catalog.calibration import JobFeatures
from costmodel.catalog.resolve import resolve_hardware, resolve_model
from costmodel.core.constants import Constants
from costmodel.core.units import GIB, MICRO, MILLI, Array, scalar
from costmodel.explore.collective import collective_features
from costmodel.explore.matmul import matmul_of
from costmodel.hardware.device import Device
from costmodel.hardware.network import Group, collective_s
from costmodel.hardware.operators import operator_s
from costmodel.inference import search as serving_search
from costmodel.inference.job import ServingJob
from costmodel.inference.loads import serve
from costmodel.inference.spec import InferenceSpec
from costmodel.spec import parse_spec
from costmodel.spec.explore import CollectiveSpec, MatmulSpec
from costmodel.training import search as training_search
from costmodel.training.job import TrainingJob
from costmodel.training.spec import TrainingSpec
from costmodel.training.step import training_step
from costmodel.training.uncertainty import exposure

EXPOSURE = "exposure"
OVERFLOW = "overflow"
"""Predicted memory over the device's, at least 1. A run that worked is a measurement that this was 1."""


@dataclass(frozen=True)
class Predictor:
    figures: Callable[[Constants], dict[str, Array]]
    features: JobFeatures

    def __call__(self, trial: Constants) -> dict[str, Array]:
        return self.figures(trial)


def predictor(run: Run, constants: Constants, catalog: Catalog | None = None) -> Predictor:
    """Layout fields that the source left out are settled once, under `constants`."""
    spec, catalog = parse_spec(run.spec), catalog or builtin_catalog()
    assert isinstance(spec, MatmulSpec | CollectiveSpec | TrainingSpec | InferenceSpec)
    hardware = resolve_hardware(spec.hardware, catalog)
    if isinstance(spec, MatmulSpec):
        op, anywhere = matmul_of(spec), JobFeatures(traits={}, sizes={})
        return Predictor(lambda trial: {"time_us": operator_s(op, Device(hardware.sheet, trial)) / MICRO}, anywhere)
    if isinstance(spec, CollectiveSpec):
        call = (spec.collective, float(spec.message_bytes), Group(float(spec.gpus)))
        features = collective_features(spec, hardware)
        return Predictor(lambda trial: {"time_us": collective_s(*call, hardware.fabric(trial)) / MICRO}, features)
    named = resolve_model(spec.model, catalog)
    if isinstance(spec, TrainingSpec):
        return _training(TrainingJob(named, hardware, constants, spec), spec.gpus or 1)
    return _serving(ServingJob(named, hardware, constants, spec))


def _training(job: TrainingJob, gpus: int) -> Predictor:
    layout = training_search.ranked(job, gpus)[:1]

    def predict(trial: Constants) -> dict[str, Array]:
        step = training_step(replace(job, constants=trial), layout)
        return {
            "tokens_per_s_per_gpu": job.tokens_per_step / step.time_s / gpus,
            "memory_gib": step.memory_bytes / GIB,
            EXPOSURE: exposure(step),
            OVERFLOW: np.maximum(step.memory_bytes / job.device.memory_bytes, 1),
        }

    return Predictor(predict, job.features(gpus, scalar(predict(job.constants)[EXPOSURE])))


def _serving(job: ServingJob) -> Predictor:
    layout = serving_search.ranked(job)[:1]

    def predict(trial: Constants) -> dict[str, Array]:
        service = serve(replace(job, constants=trial), layout)
        return {
            "output_tokens_per_s": service.requests_per_s * job.spec.output_tokens,
            "tpot_ms": service.tpot_s / MILLI,
            "ttft_ms": service.ttft_s / MILLI,
        }

    return Predictor(predict, job.features(scalar(layout.unit_gpus), scalar(layout.batch)))
