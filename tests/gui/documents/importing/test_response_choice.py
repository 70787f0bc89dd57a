import numpy as np
import pytest

from core.workspace.initial_state import ModelOptions
from gui.documents.importing.import_task import ImportRequest, read_and_fit_table

CAR_COLUMNS = "mpg,disp,hp,drat,wt,qsec"


def build_csv(header):
    rows = np.random.default_rng(0).normal(size=(20, header.count(",") + 1)).round(3)
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n"


@pytest.mark.parametrize(
    ("header", "options", "expected_response"),
    [
        (CAR_COLUMNS, ModelOptions(), None),
        ("x1,x2,x3,x4,x5,x6", ModelOptions(), None),
        ("y,target,a,b,c,d", ModelOptions(), None),
        ("mpg,disp,hp,drat,wt", ModelOptions(), "wt"),
        ("age,Target,bmi,bp,ldl,hdl", ModelOptions(), "Target"),
        ("octane,nm900,nm902,nm904,nm906,nm908", ModelOptions(), "octane"),
        (CAR_COLUMNS, ModelOptions(response="hp"), "hp"),
        (CAR_COLUMNS, ModelOptions(formula="wt ~ hp"), "wt"),
    ],
)
def test_wide_table_is_fitted_only_if_its_response_is_evident_or_given(header, options, expected_response):
    result = read_and_fit_table(ImportRequest(build_csv(header), choices=options), lambda _: None)
    assert (result.state and result.state.model.response_name) == expected_response
    assert result.needs_response == (expected_response is None)


def test_wide_file_opens_on_the_variable_picker(user):
    previous_state = user.state
    user.import_contents(build_csv(CAR_COLUMNS))
    assert "Which column" in user.preview_text and user.state == previous_state
    assert user.preview.column_panel.response_combo.currentIndex() == -1
    assert not user.preview.confirm_button.isEnabled()
    user.select_item(user.preview.column_panel.response_combo, "mpg")
    user.select_column("drat", toggle=True)
    user.click_button("Open")
    assert user.model == ("mpg", ("disp", "hp", "wt", "qsec"))
