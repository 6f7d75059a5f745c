"""The time of one collective."""

from costmodel.calibration.cluster import CalibrationFacts, Place
from costmodel.calibration.constants import Constants
from costmodel.calibration.ranges import ranges_around, spread
from costmodel.calibration.tuning import Tuning
from costmodel.errors import SpecError
from costmodel.network import Group, collective_s, latency_s, sent_bytes
from costmodel.resolve import Hardware
from costmodel.results import HardwareFacts, Result
from costmodel.spec.explore import CollectiveSpec
from costmodel.units import GIGA, MICRO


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


def collective_place(spec: CollectiveSpec, hardware: Hardware) -> Place:
    traits = {"collective": spec.collective, "spans_nodes": "yes" if spec.gpus > hardware.domain_gpus else "no"}
    # Time is smooth in the message's size, so a run speaks for sizes twice as many doublings away.
    return Place(traits=traits, sizes={"gpus": spec.gpus, "root_of_bytes": max(spec.message_bytes, 1) ** 0.5})


def estimate_collective(
    spec: CollectiveSpec, hardware: Hardware, constants: Constants, tuning: Tuning
) -> CollectiveResult:
    if spec.collective == "send_recv" and spec.gpus != 2:
        raise SpecError.at("gpus", "A send_recv is between two GPUs. Give 2.")
    place = collective_place(spec, hardware)
    fabric = hardware.fabric(tuning.constants(constants, place.traits))
    group, message_bytes = Group(float(spec.gpus)), float(spec.message_bytes)
    time_s = float(collective_s(spec.collective, message_bytes, group, fabric))
    sent = float(sent_bytes(spec.collective, message_bytes, group.ranks))
    uncertainty = tuning.spread(spread("collective", family=hardware.sheet.family, gpus=spec.gpus), "time_us", place)
    return {
        "kind": spec.kind,
        "collective": spec.collective,
        "gpus": spec.gpus,
        "message_bytes": spec.message_bytes,
        "hardware": hardware.facts,
        "calibration": tuning.facts(place),
        "time_us": time_s / MICRO,
        "latency_us": float(latency_s(spec.collective, message_bytes, group, fabric)) / MICRO,
        "sent_bytes_per_gpu": sent,
        "bus_gb_s": sent / time_s / GIGA if time_s else None,
        "ranges": ranges_around(uncertainty, time_us=time_s / MICRO),
        "assumptions": tuning.assumptions(place) + hardware.node_assumptions,
        "warnings": uncertainty.warnings + tuning.warnings,
    }
