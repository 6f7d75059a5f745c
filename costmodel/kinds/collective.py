"""`kind: collective`: the time of one collective."""

from typing import Annotated, Literal

from pydantic import Field

from costmodel.catalog import Catalog
from costmodel.catalog.calibration import CalibrationFacts, JobFeatures
from costmodel.catalog.corrections import AppliedCalibration
from costmodel.catalog.resolve import Hardware, HardwareFacts, resolve_hardware
from costmodel.catalog.spec import HardwareChoice
from costmodel.catalog.warnings import inline_datasheet_warnings
from costmodel.core.constants import Constants
from costmodel.core.documents import CaseFolded, Document
from costmodel.core.errors import SpecError
from costmodel.core.quantities import ByteCount
from costmodel.core.results import Result, range_factors, ranges_around
from costmodel.core.units import GIGA, MICRO
from costmodel.hardware.datasheet import Devices
from costmodel.hardware.network import Collective, Group, collective_s, latency_s, sent_bytes
from costmodel.kinds.base import Kind, Predictor, Prepared


class CollectiveSpec(Document):
    kind: Literal["collective"]
    hardware: HardwareChoice
    collective: Annotated[Collective, CaseFolded]
    gpus: Devices
    message_bytes: Annotated[ByteCount, Field(ge=0, le=10**15)]
    """The larger of one rank's input and output."""


class CollectiveResult(Result):
    collective: str
    gpus: int
    message_bytes: int
    hardware: HardwareFacts
    calibration: CalibrationFacts | None
    time_us: float
    latency_us: float
    sent_bytes_per_gpu: float
    bus_gb_s: float | None


def _features(spec: CollectiveSpec, hardware: Hardware) -> JobFeatures:
    traits = {"collective": spec.collective, "spans_nodes": "yes" if spec.gpus > hardware.domain_gpus else "no"}
    # Time is smooth in the message's size, so a run speaks for sizes twice as many doublings away.
    return JobFeatures(traits=traits, sizes={"gpus": spec.gpus, "root_of_bytes": max(spec.message_bytes, 1) ** 0.5})


def estimate_collective(
    spec: CollectiveSpec, hardware: Hardware, constants: Constants, calibration: AppliedCalibration
) -> CollectiveResult:
    if spec.collective == "send_recv" and spec.gpus != 2:
        raise SpecError.at("gpus", "A send_recv is between two GPUs. Give 2.")
    features = _features(spec, hardware)
    fabric = hardware.fabric(calibration.constants(constants, features.traits))
    group, message_bytes = Group(float(spec.gpus)), float(spec.message_bytes)
    time_s = float(collective_s(spec.collective, message_bytes, group, fabric))
    sent = float(sent_bytes(spec.collective, message_bytes, group.ranks))
    uncertainty = calibration.range_factors(
        range_factors("collective", family=hardware.sheet.family, gpus=spec.gpus), "time_us", features
    )
    return {
        "kind": spec.kind,
        "collective": spec.collective,
        "gpus": spec.gpus,
        "message_bytes": spec.message_bytes,
        "hardware": hardware.facts,
        "calibration": calibration.facts(features),
        "time_us": time_s / MICRO,
        "latency_us": float(latency_s(spec.collective, message_bytes, group, fabric)) / MICRO,
        "sent_bytes_per_gpu": sent,
        "bus_gb_s": sent / time_s / GIGA if time_s else None,
        "ranges": ranges_around(uncertainty, time_us=time_s / MICRO),
        "assumptions": calibration.assumptions(features) + hardware.node_assumptions,
        "warnings": uncertainty.warnings + calibration.warnings + inline_datasheet_warnings(hardware),
    }


def _prepare(spec: CollectiveSpec, catalog: Catalog, constants: Constants) -> Prepared:
    hardware = resolve_hardware(spec.hardware, catalog)
    calibration = AppliedCalibration.of(spec.kind, hardware, catalog)
    result = estimate_collective(spec, hardware, constants, calibration)
    return Prepared(lambda: result, hardware.entries | calibration.entries)


def _predictor(spec: CollectiveSpec, catalog: Catalog, _constants: Constants) -> Predictor:
    hardware = resolve_hardware(spec.hardware, catalog)
    call = (spec.collective, float(spec.message_bytes), Group(float(spec.gpus)))
    return Predictor(
        lambda trial: {"time_us": collective_s(*call, hardware.fabric(trial)) / MICRO}, _features(spec, hardware)
    )


KIND = Kind(CollectiveSpec, CollectiveResult, _prepare, speeds=("time_us",), predictor=_predictor)
