"""Inside the cost model everything is SI: seconds, bytes, FLOPs. These convert at the edges."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any] | float
"""One value, or one for each layout. Always floating point, since FLOP counts overflow int64."""

MICRO, MILLI, MEGA, GIGA, TERA = 1e-6, 1e-3, 1e6, 1e9, 1e12
MIB, GIB = 2.0**20, 2.0**30
HOUR_S, DAY_S = 3600.0, 86400.0
BITS_PER_BYTE = 8


def scalar(value: Array) -> float:
    """The only value in an array."""
    return float(np.asarray(value).item())
