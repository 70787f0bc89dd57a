"""The shared input files, through `fit --json`."""

import json

from main import main
from tests.core.data.readers.shared_cases import check_outcome, parametrize_cases


@parametrize_cases
def test_shared_case(case, capsys):
    model_options = ["--response", case["response"], "--predictors", *case["predictors"]]
    status = main(["fit", str(case["path"]), "--json", *model_options])
    output = capsys.readouterr()
    assert status in (0, 2), output.err
    report = {} if status else json.loads(output.out)
    check_outcome(case, report.get("n"), report.get("coefficients"), output.err)
