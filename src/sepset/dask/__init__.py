"""Tables too large for memory, on a Dask cluster or on one machine's disk.

A table comes in *parts*: slices of Parquet files (`parquet.py`), or the partitions of a Dask frame. A model of
sequences needs each sequence whole, so the rows are regrouped by their keys into *shards* (`regrouping.py`). A
*runner* does the work on parts and shards, and keeps the results where they were made (`runners.py`). `Partitioned`
puts these together, and `results.py` scores and decodes one shard.
"""

from sepset.dask.partitioned import Partitioned

__all__ = ["Partitioned"]
