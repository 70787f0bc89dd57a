"""Lags and calendar terms in predictions and exported scripts."""

import shutil

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from core.estimators.fit.covariance import CovarianceOptions, compute_covariance
from core.io.export.writer import write_export
from core.statistics.prediction.batch import predict_rows
from core.statistics.prediction.extrapolation import DataDomain
from core.statistics.prediction.intervals import POINT_ESTIMATE, Predictor
from core.statistics.prediction.new_rows import read_new_rows
from core.util.errors import InputError
from core.workspace.analysis import compute_least_squares
from tests.core.io.test_export_scripts import run_script
from tests.core.series_support import generate_series, make_series_state
from tests.core.support import assert_allclose

FRAME = generate_series()
STATE = make_series_state("y ~ lag(x) + month(date)", FRAME)
EXPECTED = smf.ols(
    "y ~ previous + C(month)", FRAME.assign(previous=FRAME.x.shift(), month=FRAME.date.dt.month)
).fit()


def predict_pasted_rows(text):
    fit = compute_least_squares(STATE)
    predictor = Predictor(compute_covariance(fit, CovarianceOptions()))
    return predict_rows(read_new_rows(text, fit.design), predictor, DataDomain.from_fit(fit))


@pytest.mark.parametrize(
    "text",
    [
        "date,x\n1972-05-01,9\n1972-04-01,-2\n1972-03-01,-1\n",
        "Date,X\n19720501,9\n19720401,-2\n19720301,-1\n",
        "month(date),lag(x)\nMay,-2\nApr,-1\nMar,\n",
    ],
)
def test_new_rows_give_derived_columns_or_their_sources(text):
    batch = predict_pasted_rows(text)
    expected = EXPECTED.predict(pd.DataFrame({"previous": [-2, -1], "month": [5, 4]}))
    assert_allclose(batch.predictions[:, POINT_ESTIMATE], [*expected, np.nan])
    assert batch.row_notes.format_value(batch.row_notes.values[2]) == "No prediction: lag(x) is missing"


def test_new_rows_without_a_source_column_are_refused():
    with pytest.raises(InputError, match=r"lacks “lag\(x\)” \(or “x”, to compute it from\)"):
        predict_pasted_rows("date,z\n1972-05-01,9\n")


@pytest.mark.parametrize(
    "suffix",
    [".py", pytest.param(".R", marks=pytest.mark.skipif(not shutil.which("Rscript"), reason="No R"))],
)
def test_script_reproduces_a_model_in_differences(suffix, tmp_path):
    state = make_series_state("diff(log(y)) ~ lag(diff(x), 2) + month(date)", FRAME[::-1], excluded=[9])
    derived = FRAME.assign(dy=np.log(FRAME.y).diff(), dx=FRAME.x.diff().shift(2), month=FRAME.date.dt.month)
    expected = smf.ols("dy ~ dx + C(month)", derived.drop(50)).fit()
    path = write_export(state, tmp_path / f"fit{suffix}").paths[0]
    order = [0, 12, *range(1, 12)]  # patsy puts categories first.
    assert_allclose(run_script(path), [expected.params.iloc[order], expected.bse.iloc[order]], 7)
    assert "differences follow date" in path.read_text().replace("\n# ", " ")
