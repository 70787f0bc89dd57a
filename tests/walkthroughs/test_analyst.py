"""End-to-end test of an analyst's session, by mouse and keyboard only, checked against statsmodels."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from PySide6.QtWidgets import QLabel
from scipy.stats import chi2

from gui.widgets.buttons import Button
from tests.gui.support import (
    CONTROL,
    SHIFT,
    Key,
    click_widget,
    drag_mouse,
    drop_file,
    enter_text,
    find_marks,
    get_canvas,
    get_label_texts,
    get_slider_row,
    press_key,
    select_item,
)

NUMERIC_PREDICTORS = ["area", "area_ft", "age", "rooms", "garden", "floor", "distance"]
OUTLIER_ROWS = [11, 52, 97]


def generate_house_prices():
    """Return a data frame of 140 houses with a collinear column, outliers and missing values."""
    rng = np.random.default_rng(3)
    table = pd.DataFrame({name: rng.integers(1, 30, 140).astype(float) for name in NUMERIC_PREDICTORS})
    table.insert(0, "house", [f"House {i + 1}" for i in range(140)])
    table["area"] = rng.integers(40, 200, 140).astype(float)
    table["area_ft"] = table.area * 10.75
    table["district"] = rng.choice(["east", "north", "south"], 140)
    log_price = 3 + table.area / 100 + 0.004 * (table.age - 15) ** 2 + 0.3 * (table.district == "north")
    log_price += rng.normal(0, 0.05, 140)
    log_price[OUTLIER_ROWS] += 0.9
    table.insert(1, "price", np.exp(log_price).round(1))
    table.loc[[4, 30], "garden"] = np.nan
    table.loc[70, "price"] = np.nan
    return table


def write_messy_workbook(table, path):
    """Write `table` to `path` as a workbook with a title, a units row, blank rows and a totals row."""
    workbook = openpyxl.Workbook()
    units = ["", "k€", "m²", "ft²", "years", "", "m²", "", "km", ""]
    rows = [[None if pd.isna(cell) else cell for cell in row] for row in table.itertuples(index=False)]
    total = ["Total", *table[["price", *NUMERIC_PREDICTORS]].sum()]
    for row in (["Houses sold"], [], list(table), units, *rows[:60], [], *rows[60:], total):
        workbook.active.append(row)
    workbook.save(path)


def find_button(parent, label):
    """Return the first visible button under `parent` whose label contains `label`."""
    return next(
        button for button in parent.findChildren(Button) if button.isVisible() and label in button.label
    )


def test_an_analysis_from_import_to_prediction(window, wait_until_idle, qtbot, tmp_path):
    table, store, views = generate_house_prices(), window.store, window.view_grid.views

    def open_tab(name):
        click_widget(window.toolbar.tabs[name])
        wait_until_idle(window)

    def assert_fit_matches(formula, data=table):
        reference_fit = smf.ols(formula, data).fit()
        fit = store.snapshot.least_squares
        assert (fit.n, fit.rss) == pytest.approx((reference_fit.nobs, reference_fit.ssr), rel=1e-9)
        assert fit.coefficients[fit.terms.index("area")] == pytest.approx(
            reference_fit.params["area"], rel=1e-9
        )
        return reference_fit

    # 1. The preview shows what was skipped, and asks for the response.
    write_messy_workbook(table, tmp_path / "houses.xlsx")
    drop_file(window, tmp_path / "houses.xlsx")
    qtbot.waitUntil(lambda: bool(window.files.preview and window.files.preview.isVisible()), timeout=30_000)
    preview_text = " ".join(label.text() for label in window.files.preview.findChildren(QLabel))
    assert [
        phrase
        for phrase in ("above the table", "units", "blank row", "“Total”", "140 rows")
        if phrase not in preview_text
    ] == []
    select_item(window.files.preview.column_panel.response_combo, "price")
    qtbot.waitUntil(window.files.preview.confirm_button.isEnabled, timeout=30_000)
    click_widget(window.files.preview.confirm_button)
    window.activateWindow()
    qtbot.waitUntil(window.isActiveWindow)
    wait_until_idle(window)

    # 2. Select eight predictors. The omitted rows are reported.
    click_widget(window.sidebar.model_panel.term_chips.add_button)
    click_widget(window.sidebar.model_panel.picker.all_button)
    window.sidebar.model_panel.picker.close()
    wait_until_idle(window)
    assert set(store.state.model.predictor_names) == {*NUMERIC_PREDICTORS, "district"}
    assert window.sidebar.summary.text().endswith("137 rows  ·  3 left out")
    click_widget(window.sidebar.about_button)
    assert "1 with no price and 2 with no garden" in window.sidebar.popover.findChild(QLabel).text()
    window.sidebar.popover.close()

    # 3. The notice names the collinear columns and offers a remedy.
    assert "“area_ft” is an exact multiple of “area”" in window.warning_banner.message_label.text()
    open_tab("Effects")
    click_widget(views["coefficients"].remove_button)
    wait_until_idle(window)
    terms = "area + age + rooms + garden + floor + distance + district"
    linear_fit = assert_fit_matches(f"price ~ {terms}")
    assert not window.warning_banner.isVisible()

    # 4. Correct the curvature with a squared term and a log response, and compare with the pinned model.
    press_key(window, Key.Key_P, CONTROL)
    open_tab("Diagnose")
    click_widget(find_button(views["checks"], "Add age²"))
    wait_until_idle(window)
    press_key(window, Key.Key_M)
    select_item(window.sidebar.builder.response_scale_combo, "Log")
    click_widget(window.sidebar.builder.done_button)
    open_tab("Models")
    formula = f"np.log(price) ~ {terms} + I(age**2)"
    log_fit = assert_fit_matches(formula)
    price_log_likelihood = log_fit.llf - log_fit.model.endog.sum()
    comparison = views["comparison"].table
    assert float(get_label_texts(comparison, "A AIC")[0]) == pytest.approx(linear_fit.aic + 2, abs=0.006)
    assert float(get_label_texts(comparison, "Now AIC")[0]) == pytest.approx(
        -2 * price_log_likelihood + 22, abs=0.006
    )

    # 5. Brush three influential points, read their labels, exclude them, and undo it.
    open_tab("Diagnose")
    influence = get_canvas(window, "leverage")
    drag_mouse(
        influence,
        (influence.width() - 1, 0),
        influence.viewport.project_to_pixels(influence.viewport.x.low, 3),
        modifier=SHIFT,
    )
    assert window.status_bar.row_label.text() == "3 selected: House 12, House 53, House 98"
    assert len(find_marks(get_canvas(window, "qq"), "selection")[0].points) == 3
    click_widget(window.status_bar.exclude_button)
    wait_until_idle(window)
    assert_fit_matches(formula, table.drop(OUTLIER_ROWS))
    press_key(window, Key.Key_Z, CONTROL)
    wait_until_idle(window)
    assert_fit_matches(formula)

    # 6. Fix a coefficient at its theoretical value, and read the likelihood-ratio test.
    open_tab("Effects")
    enter_text(get_slider_row(window, "area").number_box, "0.0105")
    click_widget(get_slider_row(window, "area").lock_button)
    click_widget(window.sidebar.fit_button)
    wait_until_idle(window)
    restricted_fit = smf.ols(f"I(np.log(price) - 0.0105*area) ~ {terms} + I(age**2) - area", table).fit()
    assert store.snapshot.guess.rss == pytest.approx(restricted_fit.ssr)
    statistic, test_text = (
        2 * (log_fit.llf - restricted_fit.llf),
        views["coefficients"].constraint_label.text(),
    )
    assert f"χ² = {statistic:.2f} on 1 df, p < 0.0001" in test_text and chi2.sf(statistic, 1) < 1e-4

    # 7. A prediction, with its interval, at typed values.
    click_widget(get_slider_row(window, "area").lock_button)
    open_tab("Predict")
    profiler, predictor_values = (
        views["profiler"],
        {"area": 120, "age": 8, "rooms": 5, "garden": 10, "floor": 2, "distance": 9},
    )
    for name, value in predictor_values.items():
        enter_text(profiler.slices.get_predictor_value_editor(name).line_edit, str(value))
    select_item(profiler.slices.get_predictor_value_editor("district").combo, "north")
    wait_until_idle(window)
    expected = np.exp(
        log_fit.get_prediction(pd.DataFrame([predictor_values | {"district": "north"}]))
        .summary_frame()
        .iloc[0]
    )
    center, _, interval = profiler.readout.value_texts
    assert "edian" in profiler.readout.title + profiler.readout.center_name
    assert (center, interval) == (
        f"{expected['mean']:.1f}",
        f"{expected.obs_ci_lower:.1f} to {expected.obs_ci_upper:.1f}",
    )
