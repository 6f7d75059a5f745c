"""The time of one collective."""

from costmodel.calibration.constants import Constants
from costmodel.calibration.ranges import ranges_around, spread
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
    time_us: float
    latency_us: float
    sent_bytes_per_gpu: float
    bus_gb_s: float | None


def estimate_collective(spec: CollectiveSpec, hardware: Hardware, constants: Constants) -> CollectiveResult:
    if spec.collective == "send_recv" and spec.gpus != 2:
        raise SpecError.at("gpus", "A send_recv is between two GPUs. Give 2.")
    fabric, group, message_bytes = hardware.fabric(constants), Group(float(spec.gpus)), float(spec.message_bytes)
    time_s = float(collective_s(spec.collective, message_bytes, group, fabric))
    sent = float(sent_bytes(spec.collective, message_bytes, group.ranks))
    uncertainty = spread("collective", family=hardware.sheet.family, gpus=spec.gpus)
    return {
        "kind": spec.kind,
        "collective": spec.collective,
        "gpus": spec.gpus,
        "message_bytes": spec.message_bytes,
        "hardware": hardware.facts,
        "time_us": time_s / MICRO,
        "latency_us": float(latency_s(spec.collective, message_bytes, group, fabric)) / MICRO,
        "sent_bytes_per_gpu": sent,
        "bus_gb_s": sent / time_s / GIGA if time_s else None,
        "ranges": ranges_around(uncertainty, time_us=time_s / MICRO),
        "assumptions": hardware.node_assumptions,
        "warnings": uncertainty.warnings,
    }
