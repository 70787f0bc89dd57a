"""Benchmark `core.ols` with standard errors, against statsmodels, scikit-learn and numpy's lstsq.

Run `uv run python tests/benchmarks/fit.py [--sizes 1000000x20 …] [--repeats 5]`.

Each library runs in its own process, so that none inherits another's memory or busy-waiting threads. The
comparison favours the peers: their column of ones is built before timing starts, and only statsmodels
computes standard errors.
"""

import argparse
import json
import resource
import statistics
import timeit

import numpy as np
from processes import get_peak_megabytes, run_python


def plumbline():
    import core

    def fit_model(X, y):
        result = core.ols(X, y)
        return result.coefficients, result.standard_errors

    return fit_model


def statsmodels():
    from statsmodels.regression.linear_model import OLS

    def fit_model(X, y):
        result = OLS(y, X).fit()
        return result.params, result.bse

    return fit_model


def scikit_learn():
    from sklearn.linear_model import LinearRegression

    def fit_model(X, y):
        result = LinearRegression().fit(X, y)
        return np.append(result.intercept_, result.coef_), None

    return fit_model


def lstsq():
    return lambda X, y: (np.linalg.lstsq(X, y)[0], None)


LIBRARIES = {library.__name__: library for library in (plumbline, statsmodels, scikit_learn, lstsq)}
LIBRARIES_NEEDING_ONES = ("statsmodels", "lstsq")


def generate_data(row_count, predictor_count, with_ones):
    """Return X and y, generated in chunks so that generation does not set the peak memory."""
    rng = np.random.default_rng(0)
    X, y = np.ones((row_count, with_ones + predictor_count)), np.empty(row_count)
    slopes = rng.uniform(1, 2, predictor_count)
    for start in range(0, row_count, 2_000):
        chunk = X[start : start + 2_000, with_ones:]
        chunk[:] = rng.normal(size=chunk.shape)
        y[start : start + 2_000] = 3 + chunk @ slopes + rng.normal(size=len(chunk))
    return X, y


def measure_library(name, size, repeat_count):
    fit_model = LIBRARIES[name]()
    X, y = generate_data(*map(int, size.split("x")), with_ones=int(name in LIBRARIES_NEEDING_ONES))
    baseline_megabytes = get_peak_megabytes(resource.getrusage(resource.RUSAGE_SELF))
    coefficients, errors = fit_model(X, y)
    megabytes = get_peak_megabytes(resource.getrusage(resource.RUSAGE_SELF)) - baseline_megabytes
    call_count = max(1, min(50, 1_000_000 // X.size))
    seconds = (
        statistics.median(timeit.repeat(lambda: fit_model(X, y), repeat=repeat_count, number=call_count))
        / call_count
    )
    estimates = [*coefficients, *([] if errors is None else errors)]
    return {"seconds": seconds, "megabytes": megabytes, "answer": estimates}


def compare_libraries(size, repeat_count):
    results = {
        name: json.loads(
            run_python(__file__, "--only", name, "--sizes", size, "--repeats", repeat_count).output
        )
        for name in LIBRARIES
    }
    plumbline_result = results["plumbline"]
    print(f"\n{size:<14}{'median ms':>12}{'÷ plumbline':>14}{'MB beyond the data':>21}")
    for name, result in results.items():
        np.testing.assert_allclose(
            result["answer"], plumbline_result["answer"][: len(result["answer"])], rtol=1e-8
        )
        ratio = result["seconds"] / plumbline_result["seconds"]
        print(f"{name:<14}{1e3 * result['seconds']:>12.2f}{ratio:>14.2f}{result['megabytes']:>21.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sizes", nargs="+", default=["500x13", "10000x10", "100000x20", "1000000x20"])
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--only", choices=LIBRARIES, help="measure one library here, and print JSON")
    options = parser.parse_args()
    for size in options.sizes:
        if options.only:
            print(json.dumps(measure_library(options.only, size, options.repeats)))
        else:
            compare_libraries(size, options.repeats)


if __name__ == "__main__":
    main()
