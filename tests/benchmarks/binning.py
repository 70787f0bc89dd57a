"""Benchmark the binning of ten million skewed rows, against datashader.

datashader's numba holds back numpy, so it is not a dependency. Install it in another environment, and set
DATASHADER_PYTHON to that interpreter. Without it, only Plumbline is timed.
"""

import json
import os
import subprocess
import sys
import time

import numpy as np

ROW_COUNT, WIDTH, HEIGHT = 10_000_000, 900, 500
X_RANGE, Y_RANGE = (0.0, 200.0), (-100.0, 400.0)
REPEAT_COUNT = 7
MISSING_PEER_STATUS = 3


def generate_points():
    rng = np.random.default_rng(0)
    x = rng.lognormal(size=ROW_COUNT)
    return x, 1.5 * x + rng.normal(size=ROW_COUNT) * (2 + 0.4 * x)


def measure_median_ms(task):
    task()  # Compiles, and imports.
    durations = []
    for _ in range(REPEAT_COUNT):
        start = time.perf_counter()
        task()
        durations.append(time.perf_counter() - start)
    return 1000 * float(np.median(durations))


def measure_plumbline():
    from core.plot_data.binning import BinAxis, BinGrid, RowPoints, count_rows_per_bin
    from core.plot_data.row_density import render_density_image_and_isolated_points

    points, grid = RowPoints(*generate_points()), BinGrid(BinAxis(*X_RANGE, WIDTH), BinAxis(*Y_RANGE, HEIGHT))
    return {
        "counts": measure_median_ms(lambda: count_rows_per_bin(points, grid)),
        "image": measure_median_ms(
            lambda: render_density_image_and_isolated_points(points, grid, [(0, 0, 0)])
        ),
        "row_count": int(count_rows_per_bin(points, grid).counts.sum()),
    }


def measure_datashader():
    try:
        import datashader
        import pandas as pd
    except ImportError:
        sys.exit(MISSING_PEER_STATUS)
    frame = pd.DataFrame(dict(zip("xy", generate_points(), strict=True)))
    canvas = datashader.Canvas(WIDTH, HEIGHT, X_RANGE, Y_RANGE)
    return {
        "counts": measure_median_ms(lambda: canvas.points(frame, "x", "y")),
        "image": measure_median_ms(lambda: datashader.tf.shade(canvas.points(frame, "x", "y"))),
        "row_count": int(canvas.points(frame, "x", "y").sum()),
    }


def main():
    if sys.argv[1:] == ["--peer"]:
        print(json.dumps(measure_datashader()))
        return
    command = [os.environ.get("DATASHADER_PYTHON", sys.executable), __file__, "--peer"]
    process = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    peer = None
    if process.returncode != MISSING_PEER_STATUS:
        process.check_returncode()
        peer = json.loads(process.stdout)
    own = measure_plumbline()
    assert not peer or peer["row_count"] == own["row_count"], "the two sides counted different rows"
    for stage in ("counts", "image"):
        comparison = (
            f"datashader {peer[stage]:6.1f} ms  {own[stage] / peer[stage]:.2f}× its time"
            if peer
            else "datashader skipped: not installed, and DATASHADER_PYTHON names no environment with it"
        )
        print(f"{stage:<8}{own[stage]:6.1f} ms  {comparison}")


if __name__ == "__main__":
    main()
