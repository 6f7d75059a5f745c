"""What an accelerator gives for its price."""

from dataclasses import dataclass

from costmodel.catalog import Catalog
from costmodel.catalog.resolve import Hardware, resolve_hardware
from costmodel.core.constants import builtin_constants
from costmodel.core.formats import COMPUTE_FORMATS, Format
from costmodel.core.units import HOUR_S, TERA
from costmodel.hardware.device import Device, Roof

EXA = 1e18


@dataclass(frozen=True)
class Offer:
    """At datasheet peaks, and at the price that a plan would use by default."""

    hardware: Hardware
    roofs: dict[Format, Roof]
    """For each format that the device has units of its own for."""
    roof: Roof
    """For 16-bit maths."""

    @property
    def name(self) -> str:
        return self.hardware.facts["name"]

    @property
    def peak_tflops(self) -> float:
        return self.roof.flops_per_s / TERA

    @property
    def usd_per_exaflop(self) -> float | None:
        return self.hardware.cost_usd(EXA / self.roof.flops_per_s / HOUR_S)

    @property
    def usd_per_hour_per_tb_s(self) -> float | None:
        return self.hardware.cost_usd(TERA / self.roof.bytes_per_s)


def offer(key: str, catalog: Catalog) -> Offer:
    hardware = resolve_hardware(key, catalog)
    device, sheet = Device(hardware.sheet, builtin_constants()), hardware.sheet
    own = [name for name in COMPUTE_FORMATS if getattr(sheet, f"{name}_tflops", getattr(sheet, f"{name}_tops", None))]
    return Offer(hardware, {name: Roof.of(device, name) for name in own}, Roof.of(device, "bf16"))
