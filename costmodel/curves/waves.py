"""The staircase that tiles and waves make of a matmul's time."""

import math
from dataclasses import dataclass, replace

import numpy as np

from costmodel.hardware.device import Device
from costmodel.hardware.operators import Matmul, operator_s, tile_count

WAVES_EACH_SIDE = 3
MAX_STAIRS = 120


@dataclass(frozen=True)
class Stair:
    m: int
    waves: int
    time_s: float


def staircase(op: Matmul, tile: tuple[int, int], device: Device) -> list[Stair]:
    """The same matmul with more and fewer rows, held to one tile, on both sides of each tile's edge."""
    device = replace(device, kernels=replace(device.kernels, tile=tile))
    rows_a_wave = max(device.compute_units / math.ceil(op.n / tile[1]), 1)
    reach = min(math.ceil(WAVES_EACH_SIDE * rows_a_wave), MAX_STAIRS // 2)
    own = math.ceil(op.m / tile[0])
    edges = np.arange(max(own - reach, 1), own + reach + 1, dtype=float) * tile[0]
    shapes = replace(op, m=np.unique(np.concatenate([edges - tile[0] + 1, edges, [op.m]])))
    waves, times_s = np.ceil(tile_count(shapes, tile) / device.compute_units), np.asarray(operator_s(shapes, device))
    return [
        Stair(int(m), int(count), float(time_s))
        for m, count, time_s in zip(np.asarray(shapes.m), waves, times_s, strict=True)
    ]
