"""The image export dialog: subject, format, size and theme, with a preview."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSize, Qt, QTimer
from PySide6.QtWidgets import QApplication, QProgressBar, QSpinBox, QWidget

from core.io.export.formats import sanitize_filename
from core.model.design import INTERCEPT, SIGMA
from core.model.parentheses import parenthesize_if_ambiguous
from core.util.errors import InputError
from core.workspace.snapshot import Snapshot
from gui.export.pictures.context import ExportContext
from gui.export.pictures.export_request import (
    LAYOUT,
    SIDE_LENGTH_RANGE,
    TALK,
    AnimationKind,
    ImageExportRequest,
    ImageFormat,
)
from gui.export.pictures.image_exporter import ImageExporter
from gui.export.pictures.preview import ImagePreview
from gui.export.pictures.window_export import (
    create_export_job,
    get_current_theme_name,
    get_default_export_subject_name,
)
from gui.panels.term_labels import build_scale_term_labels, build_term_labels
from gui.plotting.card import Card
from gui.runtime.runner import JobRunner
from gui.store.layouts import get_view_rects
from gui.style.theme import THEMES
from gui.widgets.box_layouts import STRETCH, make_hbox, make_vbox, wrap_layout_in_widget
from gui.widgets.buttons import Button
from gui.widgets.dialog import Dialog
from gui.widgets.file_dialogs import get_default_directory, show_save_dialog
from gui.widgets.inputs import ComboBox
from gui.widgets.labels import TextLabel, make_caption_label
from gui.widgets.tooltips import set_enabled_with_reason, set_tooltip

_FORMAT_LABELS = {
    ImageFormat.PNG: "PNG picture",
    ImageFormat.SVG: "SVG drawing",
    ImageFormat.PDF: "PDF drawing",
    ImageFormat.GIF: "GIF animation",
}
_DEFAULT_SIZES = dict.fromkeys(ImageFormat, (1280, 720)) | {
    ImageFormat.PNG: (1920, 1080),
    ImageFormat.GIF: (960, 540),
}
_MAX_SWEEP_TERMS = 40


class ImageExportDialog(Dialog):
    def __init__(self, context: ExportContext) -> None:
        super().__init__(context.parent, "Export", QSize(900, 480))
        self._context = context
        self._output_directory: Path | None = None
        self._subjects: list[str] = []
        self._animations: list[tuple[AnimationKind, str]] = []
        self._default_size = _DEFAULT_SIZES[ImageFormat.PNG]
        self.preview_runner, self.export_runner = JobRunner(self), JobRunner(self)
        self.subject_combo = ComboBox("What to export", self._update_controls_and_preview)
        self.format_combo = ComboBox(
            "The kind of file. SVG and PDF stay sharp at any size", self._update_controls_and_preview
        )
        self.animation = ComboBox("What moves in the animation", self._update_controls_and_preview)
        self.theme_combo = ComboBox(
            "The picture's theme. The window keeps its own", self._update_controls_and_preview
        )
        self.format_combo.set_items_and_current_index(list(_FORMAT_LABELS.values()), 0)
        self.size_boxes = (
            self._create_width_or_height_spin_box("Width", self._default_size[0]),
            self._create_width_or_height_spin_box("Height", self._default_size[1]),
        )
        self.preview, self.message_label = ImagePreview(), TextLabel(wrap=True)
        self.progress_bar = QProgressBar(textVisible=False, maximum=1000)
        self.progress_bar.setAccessibleName("Export progress")
        self.cancel_button = Button("Cancel", tooltip="Stop the export, or close this  (Esc)").connect_click(
            self.reject
        )
        self.copy_button = Button("Copy", tooltip="Put the picture on the clipboard").connect_click(
            self._copy_to_clipboard
        )
        self.save_button = Button("Save…", tooltip="Choose where to save it  (Enter)").connect_click(
            self.accept
        )
        self.save_button.is_outlined = True
        self._animation_row = wrap_layout_in_widget(
            make_vbox(make_caption_label("Movement"), self.animation, spacing=3)
        )
        fields = (
            make_vbox(make_caption_label("What"), self.subject_combo, spacing=3),
            make_vbox(make_caption_label("Format"), self.format_combo, spacing=3),
            self._animation_row,
            make_vbox(
                make_caption_label("Size in pixels"),
                make_hbox(self.size_boxes[0], TextLabel("×"), self.size_boxes[1], STRETCH),
                spacing=3,
            ),
            make_vbox(make_caption_label("Theme"), self.theme_combo, spacing=3),
        )
        self._form = wrap_layout_in_widget(make_vbox(*fields, STRETCH, spacing=12))
        self._form.setFixedWidth(230)
        footer = make_hbox(
            self.message_label, self.progress_bar, self.cancel_button, self.copy_button, self.save_button
        )
        footer.setStretch(0, 1)
        layout = make_vbox(
            make_hbox(self._form, self.preview, spacing=18), footer, spacing=12, margins=(18, 16, 18, 14)
        )
        layout.setStretch(0, 1)
        self.setLayout(layout)
        self._poll_timer = QTimer(self, interval=100)
        self._poll_timer.timeout.connect(self._update_progress_bar_and_buttons)
        self.export_runner.busy_changed.connect(self._update_progress_bar_and_buttons)

    @property
    def export_request(self) -> ImageExportRequest:
        """The export request that the controls currently specify."""
        animation, sweep_term = self._animations[self.animation.currentIndex()]
        return ImageExportRequest(
            self._context.store.snapshot.state,
            self._subjects[self.subject_combo.currentIndex()],
            list(_FORMAT_LABELS)[self.format_combo.currentIndex()],
            (self.size_boxes[0].value(), self.size_boxes[1].value()),
            list(THEMES)[self.theme_combo.currentIndex()],
            animation=animation,
            sweep_term=sweep_term,
            shows_row_labels=self._context.is_row_labeling_enabled(),
        )

    def open(self) -> None:
        """Populate the controls from the current state, start the preview and open the dialog."""
        snapshot, views = self._context.store.snapshot, self._context.view_grid.views
        subjects = {LAYOUT: "The whole layout"}
        subjects |= {name: _get_view_title(views[name]) for name in get_view_rects(snapshot.state)}
        subjects |= {TALK: "The talk, a page per scene"} if snapshot.state.scenes else {}
        self._subjects = list(subjects)
        self.subject_combo.set_items_and_current_index(
            list(subjects.values()), self._subjects.index(get_default_export_subject_name(self._context))
        )
        labels = build_term_labels(snapshot) if isinstance(snapshot, Snapshot) else {}
        terms = sorted(labels, key=lambda term: term == INTERCEPT)[:_MAX_SWEEP_TERMS]
        animations = {
            (AnimationKind.SWEEP, term): f"Sweep {parenthesize_if_ambiguous(labels[term])}" for term in terms
        }
        scale_labels = build_scale_term_labels(snapshot) if isinstance(snapshot, Snapshot) else {}
        animations |= {
            (AnimationKind.SWEEP, SIGMA): "Sweep σ",
            **{
                (AnimationKind.SWEEP, name): f"Sweep γ of {parenthesize_if_ambiguous(label)}"
                for name, label in list(scale_labels.items())[:_MAX_SWEEP_TERMS]
            },
            (AnimationKind.FIT, ""): "Fit",
            (AnimationKind.ORBIT, ""): "Orbit",
        }
        self._animations = list(animations)
        self.animation.set_items_and_current_index(list(animations.values()), 0)
        self.theme_combo.set_items_and_current_index(
            [name.title() for name in THEMES], list(THEMES).index(get_current_theme_name())
        )
        self._update_controls_and_preview()
        # An export leaves the focus on Cancel, which Enter would then activate.
        self.subject_combo.setFocus()
        super().open()

    def accept(self) -> None:
        """Prompt for an output path and export to it."""
        if not self.save_button.isEnabled():
            return
        request = self.export_request
        source = request.state.source
        name = f"{sanitize_filename(Path(source.title).stem)}-{request.subject}{request.format}"
        default_path = (self._output_directory or get_default_directory(source)) / name
        show_save_dialog(self, "Export", default_path, _FORMAT_LABELS[request.format], self.export_to_file)

    def export_to_file(self, path: Path) -> None:
        """Export to `path`. As on the command line, its suffix overrides the selected format."""
        self._output_directory = path.parent
        try:
            request = replace(self.export_request, format=ImageFormat.from_path(path))
        except InputError as error:
            self.message_label.setText(str(error))
            return
        confirm = self._context.store.confirmation_posted.emit
        self._start_export(
            request, lambda exporter: exporter.write_file(path), lambda _: confirm(f"Saved {path}.")
        )

    def reject(self) -> None:
        """Cancel a running export, or close the dialog if there is none."""
        if self.export_runner.active_job:
            self.export_runner.cancel_running_and_queued_jobs()
            self._update_controls_and_preview()
        else:
            self.preview_runner.cancel_running_and_queued_jobs()
            super().reject()

    def _copy_to_clipboard(self) -> None:
        self._start_export(self.export_request, ImageExporter.render_image, QApplication.clipboard().setImage)

    def _start_export(
        self,
        request: ImageExportRequest,
        work: Callable[[ImageExporter], object],
        on_result: Callable[..., object],
    ) -> None:
        def deliver_result_and_close(result: object) -> None:
            on_result(result)
            self.done(self.DialogCode.Accepted)

        self.preview_runner.cancel_running_and_queued_jobs()
        self.message_label.setText("Exporting…")
        self.export_runner.submit_replacing_queued_job(
            create_export_job(
                self._context,
                "Exporting",
                request,
                work,
                deliver_result_and_close,
                self.message_label.setText,
            )
        )

    def _create_width_or_height_spin_box(self, name: str, value: int) -> QSpinBox:
        box = QSpinBox(
            minimum=SIDE_LENGTH_RANGE[0], maximum=SIDE_LENGTH_RANGE[-1], singleStep=10, value=value
        )
        box.setKeyboardTracking(False)
        box.setButtonSymbols(QSpinBox.ButtonSymbols.NoButtons)
        box.setCorrectionMode(QSpinBox.CorrectionMode.CorrectToNearestValue)
        box.setAlignment(Qt.AlignmentFlag.AlignCenter)
        box.setFixedSize(76, 26)
        box.setAccessibleName(name)
        set_tooltip(
            box,
            f"{name}, from {SIDE_LENGTH_RANGE[0]} to {SIDE_LENGTH_RANGE[-1]}. "
            f"In a large picture the text grows too",
        )
        box.valueChanged.connect(self._update_controls_and_preview)
        return box

    def _update_controls_and_preview(self, _: int = 0) -> None:
        is_talk = self.export_request.subject == TALK
        if is_talk:
            self.format_combo.setCurrentIndex(list(_FORMAT_LABELS).index(ImageFormat.PDF))
        set_enabled_with_reason(self.format_combo, not is_talk, "A talk is always a PDF.")
        previous_default, self._default_size = self._default_size, _DEFAULT_SIZES[self.export_request.format]
        if self.export_request.size == previous_default:  # A size that the user entered is preserved.
            for box, length in zip(self.size_boxes, self._default_size, strict=True):
                box.blockSignals(True)
                box.setValue(length)
                box.blockSignals(False)
        self._animation_row.setVisible(self.export_request.format is ImageFormat.GIF)
        self.message_label.setText("")
        self._update_progress_bar_and_buttons()
        self.preview_runner.cancel_running_and_queued_jobs()
        work = partial(
            ImageExporter.render_thumbnail, max_size=self._preferred_size * self.devicePixelRatioF()
        )
        self.preview_runner.submit_replacing_queued_job(
            create_export_job(
                self._context, "", self.export_request, work, self.preview.set_image, self._show_preview_error
            )
        )

    def _show_preview_error(self, message: str) -> None:
        self.preview.set_image(None)
        self.message_label.setText(message)
        set_enabled_with_reason(self.save_button, False, message)
        set_enabled_with_reason(self.copy_button, False, message)

    def _update_progress_bar_and_buttons(self) -> None:
        job, request = self.export_runner.active_job, self.export_request
        self.progress_bar.setVisible(bool(job))
        set_enabled_with_reason(self._form, not job, "An export is under way.")
        set_enabled_with_reason(self.save_button, not job, "An export is under way.")
        set_enabled_with_reason(
            self.copy_button,
            not job and request.format is ImageFormat.PNG,
            "An export is under way." if job else "Only a PNG can be copied.",
        )
        if job:
            self.progress_bar.setValue(round(1000 * job.progress))
            self._poll_timer.start()
        else:
            self._poll_timer.stop()


def _get_view_title(view: QWidget) -> str:
    return view.title.text() if isinstance(view, Card) else "Table"
