"""An accelerator in SI units, with what its software gets out of it."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from costmodel.core.constants import MATMUL_RATE, Constants
from costmodel.core.errors import SpecError
from costmodel.core.formats import BYTES_PER_VALUE, COMPUTE_FORMATS, Format
from costmodel.core.units import GIB, GIGA, MIB, TERA, Array
from costmodel.hardware.datasheet import Datasheet

Scores = Literal["causal", "full_square"]
"""Which query-key pairs attention computes."""

TYPICAL_FLOPS_PER_JOULE = 1.4e12  # an H100's; stands in where a datasheet gives no power
CONSTANTS_BORROWED_FROM = {"volta": "ampere", "gaudi": "hopper", "other": "hopper"}
"""For the families that have no measurements of their own."""
LOW_PRECISION_EFFICIENCY = {"fp8": "fp8_efficiency", "int8": "fp8_efficiency", "fp4": "fp4_efficiency"}


def memory_bytes(sheet: Datasheet) -> float:
    return sheet.memory_mib_reported * MIB if sheet.memory_mib_reported else sheet.memory_gb * GIB


LIBRARY_TILES = ((256, 128), (128, 256), (128, 128), (64, 128), (64, 64))


@dataclass(frozen=True)
class Kernels:
    """How good the software's kernels are. The defaults describe one library matmul run alone."""

    attention_efficiency: Array = 1.0
    """The attention kernel's rate as a share of the matmul rate."""
    flash_attention: bool = True
    elementwise_passes: Array = 1.0
    """Trips through memory made by norms and activations, over the trips that fused kernels would make."""
    tile: tuple[int, int] | None = None
    """Forces the matmul tile, which the library otherwise picks."""
    library_tiles: tuple[tuple[int, int], ...] = LIBRARY_TILES
    """Those that it picks from."""
    sparse: bool = False
    unfused_cast_fraction: Array = 1.0
    """The fraction of casts to 8 or 4 bits that run as kernels of their own."""
    kv_read_efficiency: Array = 1.0
    unpacking_efficiency: Array = 1.0
    """The rate of a matmul whose weights are narrower than its inputs, as a share of a plain one's."""
    grouped_efficiency: Array = 1.0
    """The same for a grouped matmul whose groups differ in size."""
    throttling: Array = 1.0
    """Loss of clock under this load, over that in a short benchmark."""
    power_capped: bool = False
    """Whether the load lasts long enough for the board's power limit to bind."""

    @property
    def scores(self) -> Scores:
        """Flash attention skips the masked half of the score matrix. Unfused kernels compute it all and then mask."""
        return "causal" if self.flash_attention else "full_square"


@dataclass(frozen=True)
class Device:
    sheet: Datasheet
    constants: Constants
    kernels: Kernels = Kernels()
    _sustained: dict[Format, Array] = field(default_factory=dict, init=False, compare=False, repr=False)

    @property
    def memory_bytes(self) -> float:
        return memory_bytes(self.sheet)

    @property
    def memory_bytes_per_s(self) -> float:
        return self.sheet.memory_bandwidth_gb_s * GIGA

    @property
    def compute_units(self) -> int:
        return self.sheet.compute_units or 1

    def compute_format(self, precision: Format) -> Format:
        """The format in which this device computes on values of this precision."""
        for units in COMPUTE_FORMATS[precision]:
            if self._tflops(units):
                return units
        raise SpecError.at("precision", f"The datasheet of {self.sheet.key} has no {precision} peak. Use bf16.")

    def format_warnings(self, precision: Format) -> list[str]:
        units = self.compute_format(precision)
        if units == precision:
            return []
        return [f"{self.sheet.name or self.sheet.key} has no {precision} units, so the maths runs at its {units} rate."]

    def peak_flops_per_s(self, precision: Format) -> float:
        dense = self._tflops(self.compute_format(precision)) * TERA
        return 2 * dense if self.kernels.sparse else dense

    def ridge_point(self, precision: Format) -> float:
        """The FLOPs per byte above which the maths takes longer than the memory traffic."""
        return self.peak_flops_per_s(precision) / self.memory_bytes_per_s

    def sustained_flops_per_s(self, precision: Format) -> Array:
        """The rate of an ideal matmul."""
        if precision not in self._sustained:
            self._sustained[precision] = self._under_load_flops_per_s(precision)
        return self._sustained[precision]

    def _under_load_flops_per_s(self, precision: Format) -> Array:
        """Chips lower their clocks under load, the more so the less power they have."""
        flops_per_joule = TYPICAL_FLOPS_PER_JOULE
        if self.sheet.tdp_w:
            flops_per_joule = self._tflops(self.compute_format("bf16")) * TERA / self.sheet.tdp_w
        family = CONSTANTS_BORROWED_FROM.get(self.sheet.family, self.sheet.family)
        throttling = self.kernels.throttling
        if self.kernels.power_capped:  # a chip that stays well under its limit does not heat up as far
            throttling = throttling * np.minimum(flops_per_joule * self._joules_per_flop("bf16"), 1)
        slowdown = 1 + throttling * self.constants[f"throttle_pj_per_flop_{family}"] * flops_per_joule / TERA
        peak, efficiency = (
            self.peak_flops_per_s(precision),
            LOW_PRECISION_EFFICIENCY.get(self.compute_format(precision)),
        )
        sustained = peak * (self.constants[efficiency] if efficiency else 1) / slowdown
        if self.kernels.power_capped and self.sheet.tdp_w:
            sustained = np.minimum(sustained, self.sheet.tdp_w / self._joules_per_flop(precision))
        if MATMUL_RATE not in self.constants:
            return sustained
        return np.minimum(sustained * self.constants[MATMUL_RATE], peak)

    @property
    def sustained_bytes_per_s(self) -> Array:
        return self.memory_bytes_per_s * self.constants["memory_efficiency"]

    def _joules_per_flop(self, precision: Format) -> Array:
        halvings = np.log2(BYTES_PER_VALUE["bf16"] / BYTES_PER_VALUE[self.compute_format(precision)])
        joules: Array = (
            self.constants["pj_per_flop_16_bit"] / TERA * self.constants["narrow_energy_ratio"] ** max(halvings, 0)
        )
        return joules

    def _tflops(self, units: Format) -> float:
        return getattr(self.sheet, "int8_tops" if units == "int8" else f"{units}_tflops") or 0.0


@dataclass(frozen=True)
class Roof:
    """A device's roofline, at the datasheet's peaks."""

    flops_per_s: float
    bytes_per_s: float
    ridge_point: float

    @classmethod
    def of(cls, device: Device, precision: Format) -> "Roof":
        return cls(device.peak_flops_per_s(precision), device.memory_bytes_per_s, device.ridge_point(precision))

    def at(self, intensity: float) -> float:
        """The most FLOP/s that an operator with this many FLOPs a byte can reach."""
        return min(self.flops_per_s, intensity * self.bytes_per_s)
