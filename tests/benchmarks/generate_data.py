"""Write an unseeded random table. Usage: python generate_data.py ROWSxTERMS FILE"""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from sweep import TableSize


def generate_table(size):
    """Return a table of correlated predictors with random scales and offsets, some with no effect on y."""
    rng = np.random.default_rng()
    common_factor, y, columns = rng.normal(size=size.row_count), rng.normal(size=size.row_count), {}
    for j in range(size.term_count):
        x = rng.normal(size=size.row_count) + rng.uniform(-0.7, 0.7) * common_factor
        y += rng.uniform(0.2, 1) * (j == 0 or rng.random() < 0.5) * x
        columns[f"x{j + 1}"] = 10 ** rng.uniform(-1, 2) * (x + rng.uniform(-5, 5))
    return pl.DataFrame(columns | {"y": y + rng.uniform(-20, 20)})


def write_table(size, path):
    if path.suffix == ".csv":
        generate_table(size).write_csv(path, float_precision=6)
    elif path.suffix == ".parquet":
        pl.read_csv(size.get_data_file()).write_parquet(path)
    else:
        import pandas as pd

        pd.read_csv(size.get_data_file()).to_excel(path, index=False)


if __name__ == "__main__":
    write_table(TableSize.from_text(sys.argv[1]), Path(sys.argv[2]))
