"""`kind: matmul`: one matmul against the roofline: what bounds it, what its shape wastes, and what would run better."""

import math
from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, StrictBool
from typing_extensions import TypedDict

from costmodel.catalog import Catalog
from costmodel.catalog.calibration import JobFeatures
from costmodel.catalog.resolve import Hardware, HardwareFacts, resolve_hardware
from costmodel.catalog.spec import POSITIVE, HardwareChoice, MatrixEdge, Precision
from costmodel.catalog.warnings import inline_datasheet_warnings
from costmodel.core.constants import Constants
from costmodel.core.documents import Document
from costmodel.core.errors import SpecError
from costmodel.core.formats import BYTES_PER_VALUE, output_format
from costmodel.core.quantities import Length, Microseconds
from costmodel.core.results import Result, range_factors, ranges_around
from costmodel.core.units import GIGA, MICRO, TERA
from costmodel.core.wording import counted, microseconds
from costmodel.hardware.datasheet import Devices
from costmodel.hardware.device import LIBRARY_TILES, Device, Kernels
from costmodel.hardware.network import Fabric, Group, collective_s, sent_bytes
from costmodel.hardware.operators import Matmul, operator_s, tile_count, tiled_math_s
from costmodel.kinds.base import Kind, Predictor, Prepared

WAVES_EACH_SIDE = 3
MAX_STAIRS = 120

TileEdge = Annotated[Length, Field(ge=1, le=4096)]
Edge = Literal["m", "n"]
"""The edges of the output, along which it is cut into tiles."""
Bound = Literal["compute", "memory", "network"]


class MatmulSpec(Document):
    """[m,k] × [k,n]."""

    kind: Literal["matmul"]
    hardware: HardwareChoice
    m: MatrixEdge
    n: MatrixEdge
    k: MatrixEdge
    precision: Precision = "bf16"
    output_precision: Precision | None = None
    sparse: StrictBool = False
    """Use the peak for 2:4 sparse weights."""
    tile: Annotated[list[TileEdge], Field(min_length=2, max_length=2)] | None = None
    """Rows and columns of the output that one multiprocessor computes at a time."""
    gpus: Devices = 1
    """k is split across them, and their outputs are summed."""
    measured_us: Annotated[Microseconds, POSITIVE] | None = None


class BetterShape(TypedDict):
    """Its tiles, waves and time are all with the result's own tile."""

    m: int
    n: int
    k: int
    tiles: int
    waves: int
    time_us: float


class MatmulResult(Result):
    m: int
    n: int
    k: int
    gpus: int
    precision: str
    hardware: HardwareFacts
    flops: float
    flops_per_gpu: float
    bytes: float
    network_bytes_per_gpu: float
    intensity: float
    peak_tflops: float
    ridge_point: float
    bound: Bound
    math_us: float
    memory_us: float
    network_us: float
    roofline_us: float
    roofline_tflops: float
    no_overlap_us: float
    time_us: float
    tile: list[int]
    tiles: int
    waves: int
    tile_work_ratio: float
    critical_m: float | None
    critical_k: float | None
    critical_square: float
    better_shapes: list[BetterShape]
    achieved_tflops: float | None
    achieved_gb_s: float | None
    share_of_peak: float | None


@dataclass(frozen=True)
class Stair:
    """One point of the staircase that tiles and waves make of a matmul's time."""

    size: int
    tiles: int
    waves: int
    time_s: float


def matmul_of(spec: MatmulSpec) -> Matmul:
    """One GPU's part."""
    if spec.gpus > spec.k:
        raise SpecError.at("gpus", f"k is split across the GPUs, so give at most {spec.k:,}.")
    size, output_size = (
        BYTES_PER_VALUE[f] for f in (spec.precision, spec.output_precision or output_format(spec.precision))
    )
    return Matmul("matmul", float(spec.m), float(spec.n), spec.k / spec.gpus, spec.precision, size, size, output_size)


def device_of(spec: MatmulSpec, hardware: Hardware, constants: Constants) -> Device:
    forced_tile = (spec.tile[0], spec.tile[1]) if spec.tile else None
    return Device(hardware.sheet, constants, Kernels(tile=forced_tile, sparse=spec.sparse))


def critical_m(op: Matmul, ridge_point: float) -> float | None:
    """The rows at which the maths takes as long as the memory traffic. None where no batch gets there."""
    spare_bytes_per_row = 2 * op.n * op.k / ridge_point - op.k * op.input_size - op.n * op.output_size
    return float(op.n * op.k * op.weight_size / spare_bytes_per_row) if spare_bytes_per_row > 0 else None


def estimate_matmul(spec: MatmulSpec, hardware: Hardware, constants: Constants) -> MatmulResult:
    if spec.sparse and not (hardware.sheet.structured_sparsity and spec.precision != "fp32"):
        raise SpecError.at("sparse", f"{hardware.sheet.key} has no 2:4 sparse {spec.precision} peak. Remove this.")
    device = device_of(spec, hardware, constants)
    op, fabric, group = matmul_of(spec), hardware.fabric(constants), Group(float(spec.gpus))
    flops, moved_bytes = float(op.flops), float(op.bytes)
    peak, ridge = device.peak_flops_per_s(spec.precision), device.ridge_point(spec.precision)
    network_bytes = float(sent_bytes("all_reduce", op.m * op.n * op.output_size, group.ranks))
    bounds_s: dict[Bound, float] = {
        "compute": flops / peak,
        "memory": moved_bytes / device.memory_bytes_per_s,
        "network": network_bytes / _peak_bytes_per_s(fabric, group),
    }
    roofline_s, time_s = max(bounds_s.values()), _time_s(op, device, fabric, group)
    tile = _tile(op, device)
    tiles, better = int(tile_count(op, tile)), _better_shapes(op, tile, device.compute_units)
    measured_s = spec.measured_us * MICRO if spec.measured_us else None
    uncertainty = range_factors("matmul", family=hardware.sheet.family)
    too_fast = measured_s is not None and measured_s < bounds_s["compute"]
    return {
        "kind": spec.kind,
        "m": spec.m,
        "n": spec.n,
        "k": spec.k,
        "gpus": spec.gpus,
        "precision": spec.precision,
        "hardware": hardware.facts,
        "flops": flops * spec.gpus,
        "flops_per_gpu": flops,
        "bytes": moved_bytes * spec.gpus,
        "network_bytes_per_gpu": network_bytes,
        "intensity": flops / moved_bytes,
        "peak_tflops": peak / TERA,
        "ridge_point": ridge,
        "bound": max(bounds_s, key=bounds_s.__getitem__),
        "math_us": bounds_s["compute"] / MICRO,
        "memory_us": bounds_s["memory"] / MICRO,
        "network_us": bounds_s["network"] / MICRO,
        "roofline_us": roofline_s / MICRO,
        "roofline_tflops": flops / roofline_s / TERA,
        "no_overlap_us": sum(bounds_s.values()) / MICRO,
        "time_us": time_s / MICRO,
        "tile": list(tile),
        "tiles": tiles,
        "waves": _waves(op, tile, device.compute_units),
        "tile_work_ratio": tiles * tile[0] * tile[1] / (spec.m * spec.n),
        "critical_m": critical_m(op, ridge),
        "critical_k": spec.k * bounds_s["network"] / bounds_s["compute"] if spec.gpus > 1 else None,
        "critical_square": ridge * (op.input_size + op.weight_size + op.output_size) / 2,
        "better_shapes": [
            {
                "m": int(shape.m),
                "n": int(shape.n),
                "k": spec.k,
                "tiles": int(tile_count(shape, tile)),
                "waves": _waves(shape, tile, device.compute_units),
                "time_us": _time_s(shape, _held_to(tile, device), fabric, group) / MICRO,
            }
            for shape in better
        ],
        "achieved_tflops": flops / measured_s / TERA if measured_s else None,
        "achieved_gb_s": moved_bytes / measured_s / GIGA if measured_s else None,
        "share_of_peak": flops / measured_s / peak if measured_s else None,
        "ranges": ranges_around(
            replace(uncertainty, low=max(uncertainty.low, roofline_s / time_s)), time_us=time_s / MICRO
        ),
        "assumptions": _assumptions(spec, tile)
        + _other_tile(op, better, device, fabric, group)
        + (hardware.node_assumptions if spec.gpus > 1 else hardware.name_assumptions),
        "warnings": device.format_warnings(spec.precision)
        + uncertainty.warnings
        + (["The measured time is above the device's peak. Did the timer wait for the GPU?"] if too_fast else [])
        + inline_datasheet_warnings(hardware),
    }


def _peak_bytes_per_s(fabric: Fabric, group: Group) -> float:
    if group.ranks <= fabric.domain_gpus:
        return fabric.link_bytes_per_s
    return min(fabric.link_bytes_per_s, fabric.network_bytes_per_s * float(group.ranks_per_domain(fabric)))


def _time_s(op: Matmul, device: Device, fabric: Fabric, group: Group) -> float:
    return float(operator_s(op, device) + collective_s("all_reduce", op.m * op.n * op.output_size, group, fabric))


def _tile(op: Matmul, device: Device) -> tuple[int, int]:
    return device.kernels.tile or min(LIBRARY_TILES, key=lambda option: float(tiled_math_s(op, option, device)))


def _held_to(tile: tuple[int, int], device: Device) -> Device:
    """The device with a library that has only this tile, so that other shapes differ by their waves alone."""
    return replace(device, kernels=replace(device.kernels, library_tiles=(tile,)))


def _waves(op: Matmul, tile: tuple[int, int], compute_units: int) -> int:
    return math.ceil(tile_count(op, tile) / compute_units)


def _better_shapes(op: Matmul, tile: tuple[int, int], compute_units: int) -> list[Matmul]:
    """Along m and along n, the largest sizes that take one wave fewer, and no more waves than now."""
    waves = _waves(op, tile, compute_units)
    down, across = math.ceil(op.m / tile[0]), math.ceil(op.n / tile[1])
    slots = [count * compute_units for count in (waves - 1, waves)]
    shapes = [replace(op, m=float(room // across * tile[0])) for room in slots]
    shapes += [replace(op, n=float(room // down * tile[1])) for room in slots]
    if waves == 1:  # the nearest whole tiles, since filling the wave could be a far larger problem
        shapes = [replace(op, m=float(edge(op.m / tile[0]) * tile[0])) for edge in (math.floor, math.ceil)]
        shapes += [replace(op, n=float(edge(op.n / tile[1]) * tile[1])) for edge in (math.floor, math.ceil)]
    distinct = [shape for shape in shapes if shape.m and shape.n and shape != op]
    return sorted(distinct, key=lambda shape: abs(math.log(shape.flops / op.flops)))


def _assumptions(spec: MatmulSpec, tile: tuple[int, int]) -> list[str]:
    defaults = {
        "precision": "The inputs are bf16.",
        "output_precision": f"The output is {output_format(spec.precision)}.",
        "sparse": "The peak is the dense one.",
        "tile": f"The library picks tiles of {tile[0]}×{tile[1]}.",
    }
    return [sentence for field, sentence in defaults.items() if field not in spec.model_fields_set]


def _other_tile(op: Matmul, better: list[Matmul], device: Device, fabric: Fabric, group: Group) -> list[str]:
    """A sentence, if the library would run the nearest better shape with another tile."""
    if not better or (tile := _tile(nearest := better[0], device)) == _tile(op, device):
        return []
    there, here = (_waves(shape, tile, device.compute_units) for shape in (nearest, op))
    waves = f" That tile takes {counted(there, 'wave')} there, and {here:,} here." * (there < here)
    time = microseconds(_time_s(nearest, device, fabric, group) / MICRO)
    return [
        f"The better shapes are held to the same tile. At m = {nearest.m:,.0f} and n = {nearest.n:,.0f} the library "
        f"would pick {tile[0]}×{tile[1]} instead, and take {time}.{waves}"
    ]


def wave_staircase(op: Matmul, edge: Edge, device: Device) -> list[Stair]:
    """The same matmul with more and fewer rows or columns, held to its own tile, on both sides of each tile's edge."""
    tile = _tile(op, device)
    own_size, step = (op.m, tile[0]) if edge == "m" else (op.n, tile[1])
    own_steps = math.ceil(own_size / step)
    steps_a_wave = max(device.compute_units * own_steps / float(tile_count(op, tile)), 1)
    reach = min(math.ceil(WAVES_EACH_SIDE * steps_a_wave), MAX_STAIRS // 2)
    ends = np.arange(max(own_steps - reach, 1), own_steps + reach + 1, dtype=float) * step
    sizes = np.unique(np.concatenate([ends - step + 1, ends, [own_size]]))
    shapes = replace(op, m=sizes) if edge == "m" else replace(op, n=sizes)
    tiles, times_s = np.asarray(tile_count(shapes, tile)), np.asarray(operator_s(shapes, _held_to(tile, device)))
    return [
        Stair(int(size), int(count), math.ceil(count / device.compute_units), float(time_s))
        for size, count, time_s in zip(sizes, tiles, times_s, strict=True)
    ]


def _prepare(spec: MatmulSpec, catalog: Catalog, constants: Constants) -> Prepared:
    hardware = resolve_hardware(spec.hardware, catalog)
    result = estimate_matmul(spec, hardware, constants)
    return Prepared(lambda: result, hardware.entries)


def _predictor(spec: MatmulSpec, catalog: Catalog, _constants: Constants) -> Predictor:
    op, sheet = matmul_of(spec), resolve_hardware(spec.hardware, catalog).sheet
    return Predictor(
        lambda trial: {"time_us": operator_s(op, Device(sheet, trial)) / MICRO}, JobFeatures(traits={}, sizes={})
    )


KIND = Kind(MatmulSpec, MatmulResult, _prepare, speeds=("time_us",), predictor=_predictor)
