"""Benchmark every method, import and export through `core`, against its peer.

Each job starts with empty caches, so it includes its fit. A method includes the cross-validation of its
hyperparameter. MB is the job's increase in peak memory.
"""

from dataclasses import replace
from functools import partial

import sweep

from core.data.readers.read import read_table
from core.estimators.fit.covariance import CovarianceKind, CovarianceOptions, compute_covariance
from core.estimators.fit.folds import FoldScheme
from core.estimators.fit.noise import Noise
from core.estimators.methods.estimator_comparison import compare_estimators
from core.estimators.methods.method import Method, MethodKind
from core.io.export.writer import write_export
from core.io.project import document
from core.model.expression import ColumnReference
from core.model.spec import Model
from core.model.terms import Spline
from core.statistics.bayes.bayesian_model import BayesianModel
from core.statistics.collinearity.collinearity_analysis import CollinearityAnalysis as Collinearity
from core.statistics.comparison.complexity import build_basis_size_family, compute_train_and_cv_error_by_size
from core.statistics.comparison.validation import compute_cv_rmse
from core.statistics.diagnostics.checks.runner import run_assumption_checks
from core.statistics.prediction.batch import predict_rows
from core.statistics.prediction.extrapolation import DataDomain
from core.statistics.prediction.intervals import Predictor
from core.statistics.sampling.sampler import create_sampler
from core.util.errors import InputError
from core.workspace.analysis import compute_least_squares, get_or_compute_analysis
from core.workspace.initial_state import create_example_state, create_state_from_table
from core.workspace.snapshot import build_snapshot

BOOTSTRAP_SAMPLE_COUNT = 20


def compute_standard_errors(kind, state):
    return compute_covariance(compute_least_squares(state), CovarianceOptions(kind)).standard_errors


def analyze_with_changes(state, **fields):
    return get_or_compute_analysis(replace(state, **fields))


def predict_all_rows(state):
    fit = compute_least_squares(state)
    return predict_rows(
        state.source.data, Predictor(compute_covariance(fit, CovarianceOptions())), DataDomain.from_fit(fit)
    )


def run_error_curve(state, is_spline):
    model, table = state.model, state.source.data
    first_predictor = model.predictors[0]
    if is_spline:
        model = replace(model, terms=((Spline(ColumnReference(first_predictor), 5),), *model.terms[1:]))
    design, (family, current_size) = (
        compute_least_squares(replace(state, model=model)).design,
        build_basis_size_family(model, table, first_predictor),
    )
    return compute_train_and_cv_error_by_size(
        design, table, family, family.list_feasible_sizes(design, table, current_size), FoldScheme()
    )


def export_file(name, state, content=None):
    write_export(state, sweep.get_work_directory() / name, content)


JOBS = {
    "least squares": partial(compute_standard_errors, CovarianceKind.CLASSICAL),
    "HC3 errors": partial(compute_standard_errors, CovarianceKind.HC3),
    "Newey–West errors": partial(compute_standard_errors, CovarianceKind.NEWEY_WEST),
    "Laplace noise": partial(analyze_with_changes, noise=Noise("laplace")),
    "Student noise": partial(analyze_with_changes, noise=Noise("student-t")),
    **{kind.value: partial(analyze_with_changes, method=Method(kind)) for kind in list(MethodKind)[1:]},
    "every method": lambda state: compare_estimators(compute_least_squares(state), FoldScheme()),
    "Bayes": lambda state: (
        BayesianModel.from_fit(compute_least_squares(state), FoldScheme()).default_posterior
    ),
    "collinearity": lambda state: Collinearity.from_snapshot(build_snapshot(state)),
    "diagnostics": lambda state: run_assumption_checks(
        compute_least_squares(state),
        state.source.data,
        state.covariance_options,
        state.source.data.get_row_label,
    ),
    "predict every row": predict_all_rows,
    "validate": lambda state: compute_cv_rmse(compute_least_squares(state), FoldScheme()),
    "validate degrees": partial(run_error_curve, is_spline=False),
    "validate splines": partial(run_error_curve, is_spline=True),
    "bootstrap": lambda state: create_sampler(build_snapshot(state), bootstrap=True).get_or_draw_sample_fits(
        BOOTSTRAP_SAMPLE_COUNT
    ),
    "export table": partial(export_file, "table.csv"),
    "export equation": partial(export_file, "equation.tex", content="equation"),
    "export data": partial(export_file, "data.csv", content="data"),
    "export script": partial(export_file, "script.py"),
    "save": lambda state: document.save_document(state, sweep.get_work_directory() / "saved.plumb"),
    "open saved work": lambda _: document.load_document(sweep.get_work_directory() / "saved.plumb"),
}
IMPORTS = {"import csv": ".csv", "import parquet": ".parquet", "import workbook": ".xlsx"}
# pandas reads Parquet only with pyarrow, which is not installed.
JOBS_WITHOUT_PEER = ("import parquet", "every method", "export equation", "open saved work")


def copy_uncached(state):
    """Return `state` with a copy of its table, so that every cache lookup misses."""
    table = state.source.data
    return replace(
        state, source=replace(state.source, data=replace(table, columns=tuple(map(replace, table.columns))))
    )


def compare_with_peers(size):
    peers = sweep.measure_peers(size, [job for job in (*IMPORTS, *JOBS) if job not in JOBS_WITHOUT_PEER])
    state = create_state_from_table(
        read_table(size.get_data_file()),
        None,
        Model.from_columns("y", [f"x{j + 1}" for j in range(size.term_count)]),
    )
    print(f"\n{size.title:<24}{'ms':>11}{'MB':>7}{sweep.PEER_HEADER}")
    for job in (*IMPORTS, *JOBS):
        if reason := sweep.get_skip_reason(job, size):
            print(f"{job:<24}skipped: {reason}")
            continue
        task = (
            partial(read_table, size.get_data_file(IMPORTS[job]))
            if job in IMPORTS
            else partial(JOBS[job], copy_uncached(state))
        )
        try:
            seconds, _, is_timed_out = measurement = sweep.measure_task(task)
        except InputError as error:
            print(f"{job:<24}refused: {error}")
        else:
            print(
                f"{job:<24}{sweep.format_measurement(*measurement)}"
                f"{sweep.format_peer_comparison(seconds, peers.get(job), is_timed_out)}"
            )
        for path in sweep.get_work_directory().glob("script-data*"):
            path.unlink()


def main():
    sizes = sweep.build_parser(__doc__).parse_args().sizes
    sweep.print_omitted_sizes(sizes)
    small_state = create_example_state("mtcars")
    for task in JOBS.values():  # Warm up the imports, as for the peers.
        task(small_state)
    for size in sizes:
        compare_with_peers(size)


if __name__ == "__main__":
    main()
