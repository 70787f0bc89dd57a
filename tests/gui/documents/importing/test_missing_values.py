"""Missing-value codes and other questions about values, in the preview."""

import unicodedata

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

SURVEY = "mood,y\n1,3.5\n2,4.1\n99,6.0\n4,9.2\n5,9.9\n3,7.3\n99,5.1\n"


def count_fitted_rows(user):
    return user.window.store.snapshot.least_squares.n


@pytest.mark.parametrize(("answer", "row_count"), [("Treat as missing", 5), ("It is a real value", 7)])
def test_the_answer_about_a_code_survives_reload_and_open_recent(user, answer, row_count):
    user.import_contents(SURVEY)
    assert "“mood” has 99 in 2 rows" in user.preview_text and "--" not in user.preview_text
    assert not user.preview.confirm_button.isEnabled()
    user.click_button(answer)
    user.click_button("Open")
    assert count_fitted_rows(user) == row_count
    user.write_file(SURVEY + "2,5.0\n")
    user.press_key(Qt.Key.Key_R)
    assert (user.preview, count_fitted_rows(user)) == (None, row_count + 1)
    user.press_key(Qt.Key.Key_N)
    user.open_recent()
    if user.preview:
        user.click_button("Open")
    assert count_fitted_rows(user) == row_count + 1


def test_the_field_sets_codes_and_reset_clears_them(user):
    user.import_contents(SURVEY)
    field = user.preview.options_bar.missing_field
    user.qtbot.keyClicks(field, "99, 4; y=3.5\r")
    user.wait_for_import()
    assert user.preview.import_result.request.options.missing == ("99", "4", "y=3.5")
    user.click_button("Reset")
    assert (field.text(), user.preview.confirm_button.isEnabled()) == ("", False)
    user.click_button("Treat as missing")
    assert field.text() == "mood=99"
    user.qtbot.keyClick(field, Qt.Key.Key_End)
    user.qtbot.keyClicks(field, "; 4\r")
    user.wait_for_import()
    user.click_button("Open")
    assert count_fitted_rows(user) == 4


def test_ambiguous_pasted_decimal_points_require_an_answer(user):
    QApplication.clipboard().setText("km\tprice\n10\t480\n20\t950\n30\t1.440\n45\t2.175\n")
    user.press_key(Qt.Key.Key_V)
    assert not user.preview.confirm_button.isEnabled()
    user.click_button("1440 (decimal comma)")
    user.click_button("Open")
    assert user.state.source.data.get_column("price").values.tolist() == [480, 950, 1440, 2175]


def test_reload_keeps_a_column_whose_unicode_form_changed(user):
    text = "durée,b,y\n1,7,3.5\n2,3,4.1\n4,8,9.2\n5,1,9.9\n7,4,15.3\n"
    user.import_contents(unicodedata.normalize("NFC", text))
    model = user.model
    user.write_file(unicodedata.normalize("NFD", text))
    user.press_key(Qt.Key.Key_R)
    assert (user.model, user.message) == (model, "")
