"""Helpers that simulate user input and inspect what the window draws."""

import numpy as np
from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QImage
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLineEdit

from gui.rendering.marks import Label, flatten_marks

LEFT_BUTTON, RIGHT_BUTTON = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton
NO_MODIFIER, SHIFT = Qt.KeyboardModifier.NoModifier, Qt.KeyboardModifier.ShiftModifier
CONTROL = Qt.KeyboardModifier.ControlModifier
Key = Qt.Key


def to_qpoint(position):
    return (
        position.toPoint()
        if isinstance(position, QPointF)
        else QPoint(*np.rint(position).astype(int).tolist())
    )


def click_widget(widget, position=None, button=LEFT_BUTTON):
    QTest.mouseClick(
        widget, button, NO_MODIFIER, widget.rect().center() if position is None else to_qpoint(position)
    )
    QApplication.processEvents()


def drag_mouse(widget, start, end, release=True, button=LEFT_BUTTON, modifier=NO_MODIFIER, step_count=5):
    start, end = to_qpoint(start), to_qpoint(end)
    QTest.mousePress(widget, button, modifier, start)
    for step in range(1, step_count + 1):
        QTest.mouseMove(widget, start + (end - start) * (step / step_count))
        QApplication.processEvents()
    if release:
        QTest.mouseRelease(widget, button, modifier, end)
        QApplication.processEvents()


def hover_mouse(widget, position):
    window = widget.window()
    QTest.mouseMove(window.windowHandle(), widget.mapTo(window, to_qpoint(position)))
    QApplication.processEvents()


def turn_wheel(widget, position, notch_count, modifier=NO_MODIFIER):
    window = widget.window()
    window_position = QPointF(widget.mapTo(window, to_qpoint(position)))
    QTest.wheelEvent(window.windowHandle(), window_position, QPoint(0, 120 * notch_count), QPoint(), modifier)
    QApplication.processEvents()


def drag_slider(slider, fraction, release=True):
    drag_mouse(
        slider, slider.to_pixel_position(slider.marks.handle), slider.to_pixel_position(fraction), release
    )


def release_mouse(widget):
    QTest.mouseRelease(widget, LEFT_BUTTON)
    QApplication.processEvents()


def press_key(window, key, modifier=NO_MODIFIER):
    """Activate `window`, and send `key` to the widget that has the focus."""
    if (
        QApplication.activeWindow() is not window
    ):  # Without a window manager, no window is activated when a popup closes.
        window.activateWindow()
        QTest.qWaitForWindowActive(window)
        QApplication.processEvents()
    QTest.keyClick(QApplication.focusWidget() or window, key, modifier)
    QApplication.processEvents()


def enter_text(box, text):
    box.setFocus()
    box.selectAll()
    QTest.keyClicks(box, text)
    QTest.keyClick(box, Key.Key_Return)
    QApplication.processEvents()


def enter_file_path(file_dialog, path):
    """Set the text in one step: typing opens the completer, which takes Enter if it has filled in time."""
    file_dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
    file_dialog.accept()


def select_item(combo_box, label):
    """Select `label` in `combo_box` with the arrow keys and Enter."""
    combo_box.showPopup()
    view = combo_box.view()
    QTest.keyClick(view, Key.Key_Home)
    for _ in range([combo_box.itemText(i) for i in range(combo_box.count())].index(label)):
        QTest.keyClick(view, Key.Key_Down)
    QTest.keyClick(view, Key.Key_Return)
    QApplication.processEvents()


def drop_file(window, path):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(path))])
    for event_type in (QDragEnterEvent, QDropEvent):
        QApplication.sendEvent(
            window, event_type(QPointF(600, 300), Qt.DropAction.CopyAction, data, LEFT_BUTTON, NO_MODIFIER)
        )


def get_slider_row(window, term):
    parameters = window.sidebar.parameter_panel
    return next(
        row for row in (*parameters.rows, parameters.sigma_row, *parameters.scale_rows) if row.name == term
    )


def get_canvas(window, view_name):
    return window.view_grid.views[view_name].canvas


def find_marks(widget, role):
    """Return the marks with `role` that `widget`, a canvas or the equation bar, draws."""
    return [mark for mark in flatten_marks(widget.build_marks()) if mark.role == role]


def get_label_texts(widget, role):
    labels = (mark for mark in find_marks(widget, role) if isinstance(mark, Label))
    return ["".join(run.text for run in label.line) for label in labels]


def get_readout_value(window, name):
    return float(get_label_texts(window.equation_bar, name)[0].replace("−", "-"))


def to_data_units(viewport, pixel_positions):
    """Return the x and y data values at `pixel_positions` in the 2D `viewport`."""
    x_fraction = (pixel_positions[..., 0] - viewport.plot_rect.left()) / viewport.plot_rect.width()
    return viewport.x.fraction_to_value(x_fraction), viewport.y.fraction_to_value(
        (viewport.plot_rect.bottom() - pixel_positions[..., 1]) / viewport.plot_rect.height()
    )


def grab_pixels(widget):
    image = widget if isinstance(widget, QImage) else widget.grab().toImage()
    image = image.convertToFormat(QImage.Format.Format_RGBA8888)
    return np.array(image.constBits()).reshape(image.height(), -1, 4)[:, : image.width(), :3].astype(int)


def get_column_values(window, *names):
    return [window.store.snapshot.table.get_column(name).values for name in names]


def solve_least_squares(y, *columns):
    return np.linalg.lstsq(np.column_stack([np.ones(len(y)), *columns]), y)[0]
