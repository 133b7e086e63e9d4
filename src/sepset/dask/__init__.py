"""Tables too large for memory, on a Dask cluster or on one machine's disk."""

from sepset.dask.partitioned import Partitioned

__all__ = ["Partitioned"]
