"""The Share a copy dialog: one switch for each kind of optional content, and a list of what is kept."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from core.io.project.optional_content import OptionalContent
from core.util.arrays import Progress
from core.workspace.state import State
from gui.documents.saving.save_controller import SaveController
from gui.documents.saving.validation import validate_layout_and_view_names
from gui.runtime.job import Job
from gui.runtime.runner import JobRunner, cancel_and_join_child_runners
from gui.store.store import Store
from gui.widgets.box_layouts import STRETCH, make_hbox, make_vbox
from gui.widgets.buttons import Button, ButtonStyle, Switch
from gui.widgets.dialog import Dialog
from gui.widgets.file_dialogs import show_save_dialog
from gui.widgets.labels import TextLabel
from gui.widgets.tooltips import set_tooltip

if TYPE_CHECKING:
    from core.io.export.writer import ExportResult

_SWITCH_TEXTS = {
    OptionalContent.COLUMNS: ("Keep unused columns", "Columns that no model, scene or pin uses"),
    OptionalContent.LABELS: ("Keep row labels", "Names, IDs and other text that identifies a row"),
    OptionalContent.EXCLUDED: ("Keep excluded rows", "Rows that no model, scene or pin is fitted to"),
    OptionalContent.NOTES: ("Keep speaker's notes", "The notes of each scene"),
}


class ShareDialog(Dialog):
    """Saves a copy of the State as it was when the dialog opened. The window keeps its own file."""

    def __init__(self, window: QWidget, store: Store, save_controller: SaveController) -> None:
        super().__init__(window, "Share a copy", QSize(480, 440))
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        store.end_gesture()
        self._store, self._save_controller, self._state = store, save_controller, store.state
        self.worker = JobRunner(self)
        self.switches = {
            content: Switch(label, tooltip, lambda _: self._update_copy_content_summary())
            for content, (label, tooltip) in _SWITCH_TEXTS.items()
        }
        self.summary = QPlainTextEdit(readOnly=True, tabChangesFocus=True, placeholderText="Working…")
        self.summary.setAccessibleName("Contents of the copy")
        set_tooltip(self.summary, "What the copy contains, and what it omits")
        cancel_button = Button(
            "Cancel", tooltip="Close this window  (Esc)", button_style=ButtonStyle.QUIET
        ).connect_click(self.reject)
        self.save_button = Button(
            "Save copy…", tooltip="Choose the copy's name  (Enter)", button_style=ButtonStyle.CHIP
        )
        self.save_button.connect_click(self.accept)
        self.setLayout(
            make_vbox(
                TextLabel("The copy gives the same fits. Your own work does not change.", wrap=True),
                make_vbox(*self.switches.values(), spacing=2),
                self.summary,
                make_hbox(STRETCH, cancel_button, self.save_button, spacing=8),
                spacing=10,
                margins=(16, 14, 16, 14),
            )
        )
        self.save_button.setFocus()
        self._update_copy_content_summary()

    @property
    def optional_content_to_keep(self) -> frozenset[OptionalContent]:
        return frozenset(content for content, switch in self.switches.items() if switch.isChecked())

    def accept(self) -> None:
        """Prompt for a path and save the copy to it."""
        show_save_dialog(
            self,
            "Share a copy",
            self._save_controller.suggest_save_path(" shared"),
            "Plumbline",
            self.save_copy,
        )

    def done(self, result: int) -> None:
        """Cancel and join the summary job, then close the dialog."""
        cancel_and_join_child_runners(self)
        super().done(result)

    def save_copy(self, path: Path) -> None:
        store = self._store
        input_paths = store.history.data_file_paths | set(filter(None, [self._save_controller.path]))
        task = partial(_write_copy, self._state, path, self.optional_content_to_keep, input_paths)

        def show_saved_confirmation(_: ExportResult) -> None:
            store.confirmation_posted.emit(f"Saved a copy as {path}.")

        store.jobs.queue_save(
            lambda: Job(task, f"Saving {path.name}", task, show_saved_confirmation, store.failed.emit)
        )
        super().accept()

    def _update_copy_content_summary(self) -> None:
        self.summary.clear()
        self.worker.cancel_running_and_queued_jobs()
        task, show_text = (
            partial(_describe_kept_and_dropped_content, self._state, self.optional_content_to_keep),
            self.summary.setPlainText,
        )
        self.worker.submit_replacing_queued_job(Job(task, "", task, show_text, show_text))


# These import polars, which must not block the GUI thread.
def _describe_kept_and_dropped_content(
    state: State, keep: frozenset[OptionalContent], progress: Progress
) -> str:
    from core.io.project.sharing import build_shared_copy

    return build_shared_copy(state, keep, progress).kept_and_dropped_summary


def _write_copy(
    state: State, path: Path, keep: frozenset[OptionalContent], input_paths: set[Path], progress: Progress
) -> ExportResult:
    from core.io.export.writer import write_shared_copy

    return write_shared_copy(
        validate_layout_and_view_names(state, "What would be saved"), path, keep, progress, input_paths
    )
