"""The actions that export images. Their implementation is imported lazily."""

from functools import partial

from PySide6.QtCore import Qt

from gui.export.pictures.context import ExportContext
from gui.shell.actions.target import ActionTarget, WindowAction
from gui.store.action import Action

ROW_LABELS_ACTION = "row labels"


def _build_export_context(window: ActionTarget) -> ExportContext:
    return ExportContext(
        window.window(), window.store, window.view_grid, window.commands[ROW_LABELS_ACTION].isChecked
    )


def _uncheck_row_labels_when_new_data_opens(window: ActionTarget) -> None:
    """Limit the choice to the open data, since the next table's labels may be private."""
    uncheck = partial(window.commands[ROW_LABELS_ACTION].setChecked, False)
    window.files.opened.connect(uncheck, Qt.ConnectionType.SingleShotConnection)


def _open_export_dialog(window: ActionTarget) -> None:
    from gui.export.pictures.dialog import ImageExportDialog

    (window.window().findChild(ImageExportDialog) or ImageExportDialog(_build_export_context(window))).open()


def _copy_image_to_clipboard(window: ActionTarget) -> None:
    from gui.export.pictures.window_export import copy_image_to_clipboard

    copy_image_to_clipboard(_build_export_context(window))


# fmt: off
IMAGE_EXPORT_ACTIONS: tuple[WindowAction, ...] = (
    Action("export picture", "Export", "Picture, animation or talk…", "Ctrl+Shift+E",
           "Save a view, the layout or the talk as PNG, SVG, PDF or GIF", _open_export_dialog),
    Action("copy picture", "Export", "Copy picture", "Ctrl+Shift+C",
           "Copy the layout, or the view that is maximised, to paste into a slide", _copy_image_to_clipboard),
    Action(ROW_LABELS_ACTION, "Export", "Row labels in pictures and talks", "",
           "Name rows by label, not by number, in exported and copied pictures and in talks",
           _uncheck_row_labels_when_new_data_opens, is_toggle=True),
)
# fmt: on
