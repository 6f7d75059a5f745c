"""The Pareto front of two objectives."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def pareto_front(first: ArrayLike, second: ArrayLike, *, keep_duplicates: bool = False) -> NDArray[np.intp]:
    """The indices of the points that no other dominates, in order of `first`. Lower is better in both.

    Of identical points only the earliest is kept, unless `keep_duplicates`.
    """
    xs, ys = np.asarray(first, dtype=float), np.asarray(second, dtype=float)
    order = np.lexsort((ys, xs))
    xs, ys = xs[order], ys[order]
    on_front = ys < np.concatenate([[np.inf], np.minimum.accumulate(ys)])[:-1]
    if keep_duplicates:
        latest = np.maximum.accumulate(np.where(on_front, np.arange(len(order)), 0))
        on_front = (xs == xs[latest]) & (ys == ys[latest])
    return order[on_front]
