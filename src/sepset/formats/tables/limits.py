"""How large a table may be. Every reader checks before it makes the cells."""

from sepset.core.errors import TooLarge

MAX_COLUMNS = 100_000
MAX_CELLS = 500_000_000
MAX_SHEET_CELLS = 50_000_000


def check_shape(rows: int, columns: int, most: int = MAX_CELLS) -> None:
    if columns > MAX_COLUMNS:
        raise TooLarge(f"the table has {columns:,} columns, and the limit is {MAX_COLUMNS:,}")
    if rows * columns > most:
        raise TooLarge(
            f"the table spans {rows:,} x {columns:,} cells, and the limit is {most:,}; "
            "a folder of Parquet files may hold more"
        )
