"""Each benchmark job, implemented with statsmodels, scikit-learn, pandas or matplotlib.

`python peers.py ROWSxTERMS JOB…` prints each job's measurements as JSON, excluding import time.

`python peers.py --script ROWSxTERMS JOB` runs the job once from the file, as a script would.

Each job imports only what it needs, so that a script's time excludes the other libraries.
"""

import io
import json
import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
from sweep import TableSize, get_work_directory, measure_task

BOOTSTRAP_SAMPLE_COUNT = 20


def to_arrays(table):
    return table.iloc[:, :-1].to_numpy(), table["y"].to_numpy()


def to_arrays_with_intercept(table):
    X, y = to_arrays(table)
    return y, np.column_stack([np.ones(len(y)), X])


def fit_least_squares(table, **options):
    from statsmodels.regression.linear_model import OLS

    fit = OLS(*to_arrays_with_intercept(table)).fit(**options)
    _ = fit.bse
    return fit


def fit_laplace(table):
    from statsmodels.regression.quantile_regression import QuantReg

    QuantReg(*to_arrays_with_intercept(table)).fit()


def fit_student_t(table):
    from statsmodels.miscmodels.tmodel import TLinearModel

    TLinearModel(*to_arrays_with_intercept(table), fix_df=4).fit(method="bfgs", maxiter=500, disp=False)


def fit_penalized(table, is_ridge):
    from sklearn.linear_model import LassoCV, RidgeCV
    from sklearn.preprocessing import scale

    X, y = to_arrays(table)
    (RidgeCV(alphas=np.geomspace(1e-3, 1e6, 100)) if is_ridge else LassoCV(cv=10)).fit(scale(X), y)


def select_subset(table):
    """Run forward selection only, which is less work than Plumbline does."""
    from sklearn.feature_selection import SequentialFeatureSelector
    from sklearn.linear_model import LinearRegression

    if table.shape[1] == 2:
        return cross_validate(table)
    return SequentialFeatureSelector(LinearRegression(), tol=1e-9, cv=10).fit(*to_arrays(table))


def run_grid_search(table, steps, hyperparameter, values):
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import make_pipeline

    GridSearchCV(make_pipeline(*steps), {hyperparameter: list(values)}, cv=10).fit(*to_arrays(table))


def fit_components(table, is_pls):
    from sklearn.cross_decomposition import PLSRegression
    from sklearn.decomposition import PCA
    from sklearn.linear_model import LinearRegression
    from sklearn.preprocessing import StandardScaler

    steps = [PLSRegression()] if is_pls else [StandardScaler(), PCA(), LinearRegression()]
    sizes = range(1, min(table.shape[1], len(table) // 2))
    run_grid_search(table, steps, f"{'plsregression' if is_pls else 'pca'}__n_components", sizes)


def compute_validation_curve(table, is_spline):
    from sklearn.compose import make_column_transformer
    from sklearn.linear_model import LinearRegression
    from sklearn.preprocessing import PolynomialFeatures, SplineTransformer

    basis = SplineTransformer(knots="quantile") if is_spline else PolynomialFeatures()
    steps = [make_column_transformer((basis, [0]), remainder="passthrough"), LinearRegression()]
    hyperparameter = "splinetransformer__n_knots" if is_spline else "polynomialfeatures__degree"
    run_grid_search(
        table, steps, f"columntransformer__{hyperparameter}", range(2, 20) if is_spline else range(1, 13)
    )


def cross_validate(table):
    from sklearn.linear_model import LinearRegression
    from sklearn.model_selection import cross_val_score

    cross_val_score(LinearRegression(), *to_arrays(table), cv=10)


def fit_bayesian_ridge(table):
    from sklearn.linear_model import BayesianRidge

    BayesianRidge().fit(*to_arrays(table))


def compute_vifs(table):
    from statsmodels.stats.outliers_influence import variance_inflation_factor

    X = to_arrays_with_intercept(table)[1]
    return [variance_inflation_factor(X, j) for j in range(1, X.shape[1])]


def run_diagnostics(table):
    from statsmodels.stats import diagnostic, stattools

    fit = fit_least_squares(table)
    diagnostic.het_breuschpagan(fit.resid, fit.model.exog)
    diagnostic.linear_reset(fit)
    return fit.get_influence().cooks_distance, stattools.jarque_bera(fit.resid), np.sort(fit.resid)


def run_bootstrap(table):
    return [
        fit_least_squares(table.sample(frac=1, replace=True)).params for _ in range(BOOTSTRAP_SAMPLE_COUNT)
    ]


def export_residuals(table):
    fit = fit_least_squares(table)
    table.assign(fitted=fit.fittedvalues, residual=fit.resid).to_csv(
        get_work_directory() / "peer.csv", index=False
    )


def build_figure(table):
    """Return a figure of the density surface, the data with a fitted line, and the residual histogram."""
    from matplotlib.figure import Figure

    x, y, figure = table["x1"].to_numpy(), table["y"].to_numpy(), Figure((12.8, 7.2))
    line = np.polynomial.Polynomial.fit(x, y, 1)
    x_grid, y_grid = np.mgrid[x.min() : x.max() : 50j, y.min() : y.max() : 50j]
    height = np.exp(-((y_grid - line(x_grid)) ** 2) / 2)
    figure.add_subplot(1, 2, 1, projection="3d").plot_surface(x_grid, y_grid, height)
    figure.add_subplot(2, 2, 2).plot(x, y, ".", *line.linspace(2))
    figure.add_subplot(2, 2, 4).hist(y - line(x), 40)
    return figure


def render_image(table, kind="raw"):
    build_figure(table).savefig(io.BytesIO(), format=kind)


def render_animation(table):
    """Render a GIF of only 20 frames."""
    from matplotlib.animation import FuncAnimation

    figure = build_figure(table)
    line = figure.axes[1].lines[1]
    frames = FuncAnimation(figure, lambda _: line.set_ydata(line.get_ydata() + 0.1), 20)
    frames.save(get_work_directory() / "peer.gif", "pillow", dpi=75)


STATSMODELS, SCIKIT_LEARN, PANDAS, MATPLOTLIB = "statsmodels", "scikit-learn", "pandas", "matplotlib"
JOBS = {
    "least squares": (STATSMODELS, fit_least_squares),
    "HC3 errors": (STATSMODELS, partial(fit_least_squares, cov_type="HC3")),
    "Newey–West errors": (
        STATSMODELS,
        partial(fit_least_squares, cov_type="HAC", cov_kwds={"maxlags": None}),
    ),
    "Laplace noise": (STATSMODELS, fit_laplace),
    "Student noise": (STATSMODELS, fit_student_t),
    "ridge": (SCIKIT_LEARN, partial(fit_penalized, is_ridge=True)),
    "lasso": (SCIKIT_LEARN, partial(fit_penalized, is_ridge=False)),
    "subset": (SCIKIT_LEARN, select_subset),
    "pcr": (SCIKIT_LEARN, partial(fit_components, is_pls=False)),
    "pls": (SCIKIT_LEARN, partial(fit_components, is_pls=True)),
    "Bayes": (SCIKIT_LEARN, fit_bayesian_ridge),
    "collinearity": (STATSMODELS, compute_vifs),
    "diagnostics": (STATSMODELS, run_diagnostics),
    "predict every row": (
        STATSMODELS,
        lambda table: fit_least_squares(table).get_prediction().summary_frame(),
    ),
    "validate": (SCIKIT_LEARN, cross_validate),
    "validate degrees": (SCIKIT_LEARN, partial(compute_validation_curve, is_spline=False)),
    "validate splines": (SCIKIT_LEARN, partial(compute_validation_curve, is_spline=True)),
    "bootstrap": (STATSMODELS, run_bootstrap),
    "sort": (PANDAS, lambda table: table.sort_values("y")),
    "export table": (STATSMODELS, lambda table: fit_least_squares(table).summary2().tables[1].to_csv()),
    "export data": (PANDAS, export_residuals),
    "export script": (PANDAS, lambda table: table.to_csv(get_work_directory() / "peer.csv", index=False)),
    "save": (PANDAS, lambda table: table.to_pickle(get_work_directory() / "peer.pickle")),
    "draw": (MATPLOTLIB, render_image),
    **{f"export {kind}": (MATPLOTLIB, partial(render_image, kind=kind)) for kind in ("png", "svg", "pdf")},
    "export gif": (MATPLOTLIB, render_animation),
}
READERS = {"import csv": (".csv", pd.read_csv), "import workbook": (".xlsx", pd.read_excel)}


def measure_job(job, size, table):
    if job in READERS:
        suffix, read = READERS[job]
        read(path := size.get_data_file(suffix), nrows=5)
        return PANDAS, *measure_task(partial(read, path))
    library, task = JOBS[job]
    if job != "export gif":
        task(table.iloc[:30, [0, -1]])  # Warm up the imports.
    return library, *measure_task(partial(task, table))


def run_script(size, job):
    suffix, read = READERS.get(job, READERS["import csv"])
    library, task = JOBS.get(job, JOBS["least squares"])
    print(json.dumps([library, measure_task(lambda: task(read(size.get_data_file(suffix))))[2]]))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if sys.argv[1] == "--script":
        run_script(TableSize.from_text(sys.argv[2]), sys.argv[3])
    else:
        # Some libraries print.
        table_size, real_stdout, sys.stdout = TableSize.from_text(sys.argv[1]), sys.stdout, io.StringIO()
        full_table = pd.read_csv(table_size.get_data_file())
        json.dump({job: measure_job(job, table_size, full_table) for job in sys.argv[2:]}, real_stdout)
