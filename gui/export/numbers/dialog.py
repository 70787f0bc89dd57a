"""The dialog that previews, copies and saves the coefficient table, equation, data or script."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QSize, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QFontDatabase
from PySide6.QtWidgets import QApplication, QPlainTextEdit, QProgressBar, QWidget

from core.io.export.formats import FORMATS_BY_CONTENT, ExportContent, ExportFormat, build_default_filename
from core.util.arrays import Progress
from core.util.text import join_with_conjunction
from core.workspace.state import State
from gui.runtime.job import Job
from gui.runtime.runner import JobRunner, cancel_and_join_child_runners
from gui.store.store import Store
from gui.style.theme import CAPTION
from gui.widgets.box_layouts import STRETCH, make_hbox, make_vbox, wrap_layout_in_widget
from gui.widgets.buttons import Button, ButtonStyle
from gui.widgets.dialog import Dialog
from gui.widgets.file_dialogs import get_default_directory, show_save_dialog
from gui.widgets.inputs import ComboBox
from gui.widgets.labels import TextLabel, make_caption_label
from gui.widgets.tooltips import set_enabled_with_reason, set_tooltip

if TYPE_CHECKING:
    from core.io.export.writer import ExportResult

_CONTENT_TITLES = {
    ExportContent.TABLE: "Coefficient table",
    ExportContent.EQUATION: "Equation",
    ExportContent.DATA: "Data with residuals",
    ExportContent.SCRIPT: "Script",
}
_POLL_INTERVAL_MS = 100


class NumericExportDialog(Dialog):
    """Exports the `State` that was current when the dialog opened."""

    def __init__(self, window: QWidget, store: Store, content: ExportContent) -> None:
        super().__init__(window, "Export numbers", QSize(820, 540))
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        store.end_gesture()
        self._state, self._input_paths = store.state, store.history.data_file_paths
        self.preview_runner, self.export_runner = JobRunner(self), JobRunner(self)

        self.content_combo = ComboBox("What to export", lambda _: self._populate_format_combo_and_preview())
        self.content_combo.set_items_and_current_index(
            list(_CONTENT_TITLES.values()), list(_CONTENT_TITLES).index(content)
        )
        self.content_combo.setMinimumWidth(180)
        self.format_combo = ComboBox("The format", lambda _: self._start_preview_job())
        self.format_combo.setMinimumWidth(120)
        self.parameters_combo = ComboBox(
            "The best fit given the locks, or the sliders' values", lambda _: self._start_preview_job()
        )
        self.parameters_combo.set_items_and_current_index(["Best fit", "My guess"], 0)
        self.parameters_combo.setMinimumWidth(120)
        self.preview = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self.preview.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        fixed_font = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
        fixed_font.setPixelSize(CAPTION.size)
        self.preview.setFont(fixed_font)
        self.preview.setAccessibleName("Preview")
        set_tooltip(self.preview, "What Copy and Save give")
        self.message_label = TextLabel(wrap=True)

        self.progress_label, self.progress_bar = (
            make_caption_label(),
            QProgressBar(textVisible=False, maximum=1000),
        )
        self.progress_bar.setFixedWidth(160)
        self.cancel_button = Button(
            "Cancel", tooltip="Stop, and write nothing  (Esc)", button_style=ButtonStyle.CHIP
        ).connect_click(self._cancel_jobs)
        self.progress_row = wrap_layout_in_widget(
            make_hbox(self.progress_label, self.progress_bar, self.cancel_button, spacing=10)
        )
        self.progress_row.hide()
        self.copy_button = Button(
            "Copy", tooltip="Copy all of it", button_style=ButtonStyle.CHIP
        ).connect_click(self.copy_to_clipboard)
        self.save_button = Button(
            "Save…", tooltip="Save it as a file  (Enter)", button_style=ButtonStyle.CHIP
        ).connect_click(self.accept)
        close_button = Button(
            "Close", tooltip="Close this window  (Esc)", button_style=ButtonStyle.QUIET
        ).connect_click(self.close)
        options_row = make_hbox(
            self.content_combo,
            make_caption_label("as"),
            self.format_combo,
            make_caption_label("for"),
            self.parameters_combo,
            STRETCH,
            spacing=8,
        )
        button_row = make_hbox(
            self.progress_row, STRETCH, close_button, self.copy_button, self.save_button, spacing=8
        )
        self.setLayout(
            make_vbox(
                options_row,
                self.preview,
                self.message_label,
                button_row,
                spacing=10,
                margins=(16, 14, 16, 14),
            )
        )

        self._poll_timer = QTimer(self, interval=_POLL_INTERVAL_MS)
        self._poll_timer.timeout.connect(self._update_progress_bar)
        self._is_preview_ready = False
        for runner in (self.preview_runner, self.export_runner):
            runner.busy_changed.connect(self._update_control_enabled_states)
        self._populate_format_combo_and_preview()

    @property
    def selected_export_options(self) -> tuple[ExportContent, ExportFormat, bool]:
        """The selected content, the format, and whether to export the guess instead of the best fit."""
        content = list(_CONTENT_TITLES)[self.content_combo.currentIndex()]
        return (
            content,
            FORMATS_BY_CONTENT[content][self.format_combo.currentIndex()],
            self.parameters_combo.currentIndex() == 1,
        )

    def copy_to_clipboard(self) -> None:
        def set_clipboard_text(text: str) -> None:
            QApplication.clipboard().setText(text)
            is_script = self.selected_export_options[0] is ExportContent.SCRIPT
            self._show_message("Copied." + " It needs its data file, which only Save writes." * is_script)

        self._submit_job(
            self.export_runner,
            "Copying",
            partial(_format_export_for_clipboard, self._state, *self.selected_export_options),
            set_clipboard_text,
        )

    def export_to_file(self, path: Path) -> None:
        content, _, use_guess = self.selected_export_options
        work = partial(_write_export, self._state, path, content, use_guess, self._input_paths)
        self._submit_job(self.export_runner, "Saving", work, self._show_saved_file_names)

    def accept(self) -> None:
        """Prompt for an output path and save to it."""
        if not self.save_button.isEnabled():
            return
        content, output_format, _ = self.selected_export_options
        source = self._state.source
        default_path = get_default_directory(source) / build_default_filename(
            source.title, content, output_format
        )
        show_save_dialog(self, "Save as", default_path, output_format.label, self.export_to_file)

    def reject(self) -> None:
        """Cancel a running export, or close the dialog if there is none."""
        is_writing = self.export_runner.active_job is not None
        self._cancel_jobs()
        if not is_writing:
            super().reject()

    def closeEvent(self, event: QCloseEvent) -> None:
        """Cancel the jobs and wait for their threads before closing."""
        self._cancel_jobs()
        # Lets the export delete its partial output, in case the program is exiting.
        cancel_and_join_child_runners(self)
        super().closeEvent(event)

    def _populate_format_combo_and_preview(self) -> None:
        formats = FORMATS_BY_CONTENT[list(_CONTENT_TITLES)[self.content_combo.currentIndex()]]
        self.format_combo.set_items_and_current_index([output_format.label for output_format in formats], 0)
        self._start_preview_job()

    def _start_preview_job(self) -> None:
        self._is_preview_ready = False
        self.preview_runner.cancel_running_and_queued_jobs()
        self.preview.clear()
        self._submit_job(
            self.preview_runner,
            "Working",
            partial(_build_preview_text_and_note, self._state, *self.selected_export_options),
            self._show_preview,
        )

    def _submit_job(
        self, runner: JobRunner, label: str, work: Callable[[Progress], Any], on_done: Callable[[Any], None]
    ) -> None:
        self._show_message("")
        runner.submit_replacing_queued_job(Job(work, label, work, on_done, self._show_message))

    def _show_preview(self, text_and_note: tuple[str, str]) -> None:
        self._is_preview_ready = True
        self.preview.setPlainText(text_and_note[0])
        self._show_message(text_and_note[1])
        self._update_control_enabled_states()

    def _show_saved_file_names(self, result: ExportResult) -> None:
        self._show_message(
            f"Saved {join_with_conjunction([path.name for path in result.paths])}. {result.note}".strip()
        )

    def _cancel_jobs(self) -> None:
        if self.export_runner.active_job or self.preview_runner.active_job:
            self._show_message("Stopped.")
        self.export_runner.cancel_running_and_queued_jobs()
        self.preview_runner.cancel_running_and_queued_jobs()

    def _show_message(self, message: str) -> None:
        self.message_label.setText(message if len(message) <= 500 else f"{message[:500]}…")

    def _update_control_enabled_states(self) -> None:
        is_idle = self.export_runner.active_job is None
        for button in (self.copy_button, self.save_button):
            set_enabled_with_reason(
                button,
                is_idle and self._is_preview_ready,
                "There is nothing to export yet." if is_idle else "An export is under way.",
            )
        set_enabled_with_reason(self.content_combo, is_idle, "An export is under way.")
        set_enabled_with_reason(
            self.format_combo,
            is_idle and self.format_combo.count() > 1,
            "There is only one format." if is_idle else "An export is under way.",
        )
        set_enabled_with_reason(
            self.parameters_combo,
            is_idle and self._state.guess is not None,
            "The sliders are on the best fit." if is_idle else "An export is under way.",
        )
        if self.export_runner.active_job or self.preview_runner.active_job:
            self._poll_timer.start()
        else:
            self._poll_timer.stop()
            self.progress_row.hide()

    def _update_progress_bar(self) -> None:
        if job := self.export_runner.active_job or self.preview_runner.active_job:
            self.progress_label.setText(f"{job.label}…")
            self.progress_bar.setValue(round(1000 * job.progress))
            self.progress_row.show()


# These import polars on the worker thread, because the import would block the GUI thread.
def _build_preview_text_and_note(
    state: State, content: ExportContent, output_format: ExportFormat, use_guess: bool, progress: Progress
) -> tuple[str, str]:
    from core.io.export.writer import build_export_preview_text_and_note

    return build_export_preview_text_and_note(state, content, output_format, use_guess, progress)


def _format_export_for_clipboard(
    state: State, content: ExportContent, output_format: ExportFormat, use_guess: bool, progress: Progress
) -> str:
    from core.io.export.writer import format_export_for_clipboard

    return format_export_for_clipboard(state, content, output_format, use_guess, progress)


def _write_export(
    state: State,
    path: Path,
    content: ExportContent,
    use_guess: bool,
    input_paths: set[Path],
    progress: Progress,
) -> ExportResult:
    from core.io.export.writer import write_export

    return write_export(state, path, content, use_guess, progress, input_paths)
