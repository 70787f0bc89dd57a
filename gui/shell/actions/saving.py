"""The actions that save, share and close the document."""

from PySide6.QtGui import QKeySequence

from gui.shell.actions.target import ActionTarget, WindowAction
from gui.store.action import Action


def _open_share_dialog(window: ActionTarget) -> None:
    from gui.documents.saving.sharing import ShareDialog

    ShareDialog(window.window(), window.store, window.files.documents.save_controller).open()


# fmt: off
SAVING_ACTIONS: tuple[WindowAction, ...] = (
    Action("save", "File", "Save", QKeySequence.StandardKey.Save,
           "Keep the data, model, pins and scenes in one file",
           lambda window: window.files.documents.save_controller.save_document()),
    Action("save as", "File", "Save as…", "Ctrl+Shift+S", "Save under another name",
           lambda window: window.files.documents.save_controller.save_as()),
    Action("share", "File", "Share a copy…", "", "Save a copy with only the data that the fits need",
           _open_share_dialog, lambda snapshot: bool(snapshot.table.columns),
           disabled_reason="There is no data."),
    Action("afresh", "File", "Close and start afresh", "Ctrl+W", "Put this work and its scenes away",
           lambda window: window.files.documents.prompt_to_save_and_open_default_example()),
)
# fmt: on
