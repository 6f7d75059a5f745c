"""The time of one collective."""

from costmodel.catalog.calibration import CalibrationFacts, JobFeatures
from costmodel.catalog.corrections import AppliedCalibration
from costmodel.catalog.resolve import Hardware, HardwareFacts
from costmodel.core.constants import Constants
from costmodel.core.errors import SpecError
from costmodel.core.results import Result, ranges_around, spread
from costmodel.core.units import GIGA, MICRO
from costmodel.hardware.network import Group, collective_s, latency_s, sent_bytes
from costmodel.spec.explore import CollectiveSpec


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


def collective_features(spec: CollectiveSpec, hardware: Hardware) -> JobFeatures:
    traits = {"collective": spec.collective, "spans_nodes": "yes" if spec.gpus > hardware.domain_gpus else "no"}
    # Time is smooth in the message's size, so a run speaks for sizes twice as many doublings away.
    return JobFeatures(traits=traits, sizes={"gpus": spec.gpus, "root_of_bytes": max(spec.message_bytes, 1) ** 0.5})


def estimate_collective(
    spec: CollectiveSpec, hardware: Hardware, constants: Constants, calibration: AppliedCalibration
) -> CollectiveResult:
    if spec.collective == "send_recv" and spec.gpus != 2:
        raise SpecError.at("gpus", "A send_recv is between two GPUs. Give 2.")
    features = collective_features(spec, hardware)
    fabric = hardware.fabric(calibration.constants(constants, features.traits))
    group, message_bytes = Group(float(spec.gpus)), float(spec.message_bytes)
    time_s = float(collective_s(spec.collective, message_bytes, group, fabric))
    sent = float(sent_bytes(spec.collective, message_bytes, group.ranks))
    uncertainty = calibration.spread(
        spread("collective", family=hardware.sheet.family, gpus=spec.gpus), "time_us", features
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
        "warnings": uncertainty.warnings + calibration.warnings,
    }
