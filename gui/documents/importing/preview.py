"""The dialog that shows how a table was parsed, and lets the user override the read options."""

from collections.abc import Callable
from dataclasses import replace

from PySide6.QtCore import QSize, QTimer
from PySide6.QtWidgets import QFrame, QProgressBar, QWidget

from core.data.readers.options import DEFAULT_READ_OPTIONS, ReadOptions, ReadResult
from core.util.text import format_count_with_noun
from core.workspace.initial_state import DEFAULT_MODEL_OPTIONS
from gui.documents.importing.columns import ColumnPanel
from gui.documents.importing.import_task import ImportRequest, ImportResult
from gui.documents.importing.message_panel import MessagePanel
from gui.documents.importing.overrides import ReadOptionsBar
from gui.documents.importing.rows import NUMBERING_CAPTION, RawRowsView
from gui.runtime.runner import JobRunner
from gui.style.theme import FontSpec
from gui.widgets.box_layouts import STRETCH, make_hbox, make_vbox
from gui.widgets.buttons import Button, ButtonStyle
from gui.widgets.dialog import Dialog
from gui.widgets.labels import TextLabel, make_caption_label
from gui.widgets.tooltips import set_enabled_with_reason

type LoadFunction = Callable[
    [ImportRequest, Callable[[ImportResult], None], Callable[[str], None], ReadResult | None], None
]


class ImportPreview(Dialog):
    def __init__(
        self, window: QWidget, loader: JobRunner, load: LoadFunction, import_result: ImportResult
    ) -> None:
        title = "Choose the variables" if import_result.needs_response else "How the table was read"
        super().__init__(window, title, QSize(1040, 640))
        self.import_result = import_result
        self._loader, self._load = loader, load
        self.summary_label, self.status_label = make_caption_label(), make_caption_label()
        self.options_bar, self.message_panel = (
            ReadOptionsBar(self._reimport_with_options),
            MessagePanel(self._reimport_with_options),
        )
        self.raw_rows, self.column_panel = RawRowsView(), ColumnPanel(import_result, self._start_reimport)
        self.numbering_label = make_caption_label(NUMBERING_CAPTION)
        self.column_panel.selection_changed.connect(self._update_message_panel)
        self.reset_button = Button("Reset", "undo", "Detect every setting again", ButtonStyle.QUIET)
        self.reset_button.connect_click(
            lambda: self._start_reimport(
                replace(
                    self.import_result.request, options=DEFAULT_READ_OPTIONS, choices=DEFAULT_MODEL_OPTIONS
                )
            )
        )
        self.cancel_button = Button("Cancel", tooltip="Keep what is in the window  (Esc)").connect_click(
            self.reject
        )
        self.confirm_button = Button(
            "Apply" if import_result.request.previous_state else "Open",
            "",
            "Use the table as it is shown here",
            ButtonStyle.FILLED,
        )
        self.confirm_button.connect_click(self.accept).setFixedSize(120, 38)
        self._progress_bar = QProgressBar(textVisible=False, maximum=1000)
        self._progress_bar.setFixedWidth(160)
        self._progress_timer = QTimer(self, interval=120)
        self._progress_timer.timeout.connect(self._update_read_progress_bar)

        rows_frame = QFrame()
        rows_frame.setObjectName("card")
        rows_frame.setLayout(
            make_vbox(self.numbering_label, self.raw_rows, spacing=4, margins=(10, 8, 10, 10))
        )
        header = make_vbox(
            TextLabel(import_result.request.source_name, FontSpec(17, 600)), self.summary_label, spacing=2
        )
        body = make_hbox(make_vbox(self.message_panel, rows_frame, spacing=10), self.column_panel, spacing=10)
        footer = make_hbox(
            self.reset_button,
            STRETCH,
            self.status_label,
            self._progress_bar,
            self.cancel_button,
            self.confirm_button,
            spacing=12,
        )
        layout = make_vbox(header, self.options_bar, body, footer, spacing=12, margins=(20, 16, 20, 14))
        layout.setStretchFactor(body, 1)
        self.setLayout(layout)
        self._show_import_result(import_result)
        (self.column_panel.response_combo if import_result.needs_response else self.raw_rows).setFocus()

    def accept(self) -> None:
        """Accept the dialog only if the table can be used as it is read."""
        if self.confirm_button.isEnabled():
            super().accept()

    def _reimport_with_options(self, options: ReadOptions) -> None:
        self._start_reimport(replace(self.import_result.request, options=options))

    def _start_reimport(self, request: ImportRequest) -> None:
        reading = self.import_result.reading
        if reading and reading.options != request.options:
            reading = None
        # Update immediately, so that a second change builds on this one and a stale state cannot be opened.
        self.import_result = replace(self.import_result, request=request, state=None)
        self.options_bar.show_read_options(self.import_result)
        self.column_panel.set_pending_import_request(request)
        set_enabled_with_reason(self.confirm_button, False, "The file is being read.")
        self._progress_timer.start()
        self._load(request, self._show_import_result, self._show_failure, reading)

    def _update_read_progress_bar(self) -> None:
        if job := self._loader.active_job:
            self.status_label.setText("Reading…")
            self._progress_bar.setValue(round(1000 * job.progress))
            self._progress_bar.show()

    def _show_failure(self, message: str) -> None:
        self._show_import_result(
            ImportResult(self.import_result.request, sheets=self.import_result.sheets, error_message=message)
        )

    def _show_import_result(self, import_result: ImportResult) -> None:
        self.import_result, reading = import_result, import_result.reading
        self._progress_timer.stop()
        self._progress_bar.hide()
        table = reading and reading.table
        size = (
            table
            and f"{format_count_with_noun(table.row_count, 'row')}  "
            f"·  {format_count_with_noun(len(table.columns), 'column')}"
        )
        self.summary_label.setText(size or "Not read yet")
        self.status_label.setText(
            "A column of the model is in doubt." if import_result.questions_about_model_columns else ""
        )
        self.options_bar.show_read_options(import_result)
        self.raw_rows.show_preview_rows(reading)
        self.numbering_label.setVisible(reading is not None)
        self.column_panel.show_import_result(import_result)
        self.column_panel.setVisible(reading is not None)
        self._update_message_panel()
        is_changed = (import_result.request.options, import_result.request.choices) != (
            DEFAULT_READ_OPTIONS,
            DEFAULT_MODEL_OPTIONS,
        )
        set_enabled_with_reason(self.reset_button, is_changed, "Nothing has been changed.")
        set_enabled_with_reason(
            self.confirm_button,
            import_result.state is not None,
            "Choose the response first."
            if import_result.needs_response
            else "The table cannot be used as it is read now.",
        )

    def _update_message_panel(self) -> None:
        selected = self.column_panel.selected_column
        self.message_panel.show_questions_and_notes(self.import_result, selected.name if selected else "")
