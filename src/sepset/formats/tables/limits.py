"""How large a table may be. Every reader checks before it makes the cells."""

from sepset.core.errors import TooLarge

MAX_COLUMNS = 100_000
MAX_CELLS = 500_000_000
MAX_SHEET_CELLS = 50_000_000


def check_shape(rows: int, columns: int, max_cells: int = MAX_CELLS) -> None:
    """Refuse a table with too many columns or too many cells."""
    if columns > MAX_COLUMNS:
        raise TooLarge(f"the table has {columns:,} columns, and the limit is {MAX_COLUMNS:,}")
    if rows * columns > max_cells:
        raise TooLarge(
            f"the table spans {rows:,} x {columns:,} cells, and the limit is {max_cells:,}; "
            "a folder of Parquet files may hold more"
        )
