"""Counts keys across the chunks of one file, in eight bytes a row."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray


class KeyCounter:
    def __init__(self) -> None:
        self._hashes: NDArray[np.uint64] = np.empty(0, np.uint64)

    def times_before(self, keys: "pd.Series[str]") -> "pd.Series[int]":
        """For each key, how often it has come before, in this chunk or an earlier one."""
        hashes = pd.util.hash_pandas_object(keys, index=False)
        earlier = np.searchsorted(self._hashes, hashes, "right") - np.searchsorted(self._hashes, hashes, "left")
        self._hashes = np.sort(np.concatenate([self._hashes, hashes]), kind="stable")
        return hashes.groupby(hashes).cumcount() + earlier
