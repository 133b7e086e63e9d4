"""The part of an xarray `DataArray` that tells it from a plain array."""

import numpy as np


class Dimensioned:
    """An array with a keyword for each dimension, whose value is its coordinates or None."""

    def __init__(self, cells, **coordinates):
        self._cells = np.asarray(cells)
        self.shape = self._cells.shape
        self.dims = tuple(coordinates)
        self.coords = {name: np.array(labels) for name, labels in coordinates.items() if labels is not None}

    def __array__(self, dtype=None, copy=None):
        return np.array(self._cells, dtype)

    def __len__(self):
        return len(self._cells)

    def __iter__(self):
        inner = {name: self.coords.get(name) for name in self.dims[1:]}
        return (Dimensioned(cells, **inner) for cells in self._cells)
