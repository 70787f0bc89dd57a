"""The preview's column list: its check boxes, and the reasons for unchecked columns."""

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QToolTip

from gui.panels.model_panel import ColumnPicker
from gui.panels.term_list import TermList
from gui.style import theme
from tests.gui.documents.importing.user import STRAY_TEXT_CSV
from tests.gui.support import SHIFT, Key, grab_pixels, press_key

MIXED = "Title\nid,name,<b>site,day,none,a,y\n" + "".join(
    f"{i},plant {i},{'AB'[i % 2]},2026-03-{i:02},,{i * i % 7},{i % 4}.5\n" for i in range(1, 25)
)


def collect_reasons(user):
    """Return the short reason for each unchecked column. Assert that its full text is shown and fits."""
    columns, short_texts = user.preview.column_panel, {}
    for item in map(columns.column_list.topLevelItem, range(columns.column_list.topLevelItemCount())):
        columns.column_list.setCurrentItem(item)
        label, is_checked = columns.explanation, item.checkState(0) == Qt.CheckState.Checked
        assert bool(label.text()) != is_checked
        text_rect = label.fontMetrics().boundingRect(label.rect(), Qt.TextFlag.TextWordWrap, label.text())
        assert text_rect.height() <= label.height()
        if not is_checked:
            short_texts[item.text(0)] = item.text(1)
    return short_texts


def test_every_unchecked_column_has_a_reason(user):
    user.import_contents(MIXED)
    constant_reasons = {
        "id": "an index or ID",
        "name": "names the rows",
        "day": "dates: tick to use",
        "none": "empty",
        "y": "response",
    }
    assert collect_reasons(user) == constant_reasons | {"<b>site": "category: tick to use"}
    user.select_column("<b>site", toggle=True)
    user.select_column("a", toggle=True)
    assert collect_reasons(user) == constant_reasons | {"a": "not chosen"}


@pytest.mark.parametrize(
    ("contents", "name", "reason"),
    [
        ("Title\na,b,c,y\n1,5,2,3\n4,1,9,2\n2,2,4,8\n7,3,1,5\n", "c", "too many to start"),
        ("town,tree\nAsh,oak\nElm,yew\nAsh,oak\nElm,oak\n", "town", "no response yet"),
    ],
)
def test_a_reason_may_depend_on_the_model(user, contents, name, reason):
    user.import_contents(contents)
    assert collect_reasons(user)[name] == reason


def test_the_tooltip_key_gives_a_columns_name_as_text_and_its_reason(user):
    user.import_contents(MIXED)
    user.select_column("<b>site")
    press_key(user.preview, Key.Key_F1, SHIFT)
    assert "&lt;b&gt;site\nCategories start unticked" in QToolTip.text()
    QToolTip.hideText()


def count_check_box_pixels(view, row):
    """Return how many pixels of the check box in `row` have the frame's and the check mark's colour."""
    rect = view.visualRect(view.model().index(row, 0))
    box = grab_pixels(view.viewport())[rect.top() : rect.bottom(), rect.left() : rect.left() + 18]
    colors = (theme.to_qcolor(name).getRgb()[:3] for name in (theme.current.axis, theme.current.text))
    return [int((np.abs(box - color).max(axis=2) < 12).sum()) for color in colors]


@pytest.mark.parametrize("name", theme.THEMES)
def test_a_check_box_has_a_frame_in_either_state(user, name):
    user.window.set_theme(name)
    user.qtbot.waitUntil(lambda: theme.current.is_dark == (name == "dark"))
    user.import_contents(STRAY_TEXT_CSV)
    user.select_column("b", toggle=True)
    checked, unchecked, response = (
        count_check_box_pixels(user.preview.column_panel.column_list, row) for row in range(3)
    )
    assert checked[0] > 30 and checked[1] > 0
    assert unchecked[0] > 30 and unchecked[1] == 0
    assert response == [0, 0]
    user.click_button("Open")
    picker = ColumnPicker(TermList(user.window.store), user.window)
    picker.sync_column_list_with_model()
    picker.open_below_button(user.window.sidebar.fit_button)
    assert all(count_check_box_pixels(picker.column_list, row)[0] > 30 for row in range(2))
    picker.close()
