"""Adding up the rows of a matrix on the GPU, in a fixed order."""

from numba import cuda

from sepset.core.arrays import Floats
from sepset.engines.trellis.gpu.toolchain import DeviceArray, allocate, gpu_kernel, launch_striding

_ROWS_FOR_A_THREAD = 64


def sum_of_rows(rows: DeviceArray) -> Floats:
    """The sum of the rows of a matrix. It is reduced in rounds, and only the last row is downloaded."""
    while len(rows) > 1:
        fewer_rows = allocate(-(-len(rows) // _ROWS_FOR_A_THREAD), rows.shape[1])
        launch_striding(add_rows, fewer_rows.size, rows, fewer_rows)
        rows = fewer_rows
    total: Floats = rows.copy_to_host()[0]
    return total


@gpu_kernel
def add_rows(rows: Floats, out: Floats) -> None:
    """out[r] = the sum of every len(out)-th row from r on. Threads stride over the cells of `out`."""
    for cell in range(cuda.grid(1), out.size, cuda.gridsize(1)):
        first = cell // out.shape[1]
        column = cell % out.shape[1]
        total = 0.0
        for row in range(first, len(rows), len(out)):
            total += rows[row, column]
        out[first, column] = total
