"""Image export of a window's current content."""

from collections.abc import Callable

from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication

from gui.export.pictures.context import ExportContext
from gui.export.pictures.export_request import LAYOUT, ImageExportRequest
from gui.export.pictures.image_exporter import ImageExporter
from gui.runtime.job import Job
from gui.runtime.runner import MainThreadInvoker
from gui.style import theme

_CLIPBOARD_IMAGE_SIZE = (2560, 1440)


def get_default_export_subject_name(context: ExportContext) -> str:
    """Return the name of the maximised view, or `LAYOUT` if there is none."""
    return context.store.snapshot.state.display.maximized_view or LAYOUT


def get_current_theme_name() -> str:
    return "dark" if theme.current.is_dark else "light"


def create_export_job(
    context: ExportContext,
    label: str,
    request: ImageExportRequest,
    work: Callable[[ImageExporter], object],
    on_done: Callable[..., object],
    on_failed: Callable[[str], None],
) -> Job:
    """Return a job that calls `work` with an `ImageExporter` for `request`."""
    invoker, live_grid = (
        context.parent.findChild(MainThreadInvoker) or MainThreadInvoker(context.parent),
        context.view_grid,
    )
    # The job key is unique, because the same request may be exported again to another file.
    return Job(
        object(),
        label,
        lambda progress: work(ImageExporter(request, invoker, progress, live_grid)),
        on_done,
        on_failed,
    )


def copy_image_to_clipboard(context: ExportContext) -> None:
    store = context.store
    request = ImageExportRequest(
        store.snapshot.state,
        get_default_export_subject_name(context),
        size=_CLIPBOARD_IMAGE_SIZE,
        theme=get_current_theme_name(),
        shows_row_labels=context.is_row_labeling_enabled(),
    )

    def set_clipboard_image(image: QImage) -> None:
        QApplication.clipboard().setImage(image)
        store.confirmation_posted.emit("Copied the picture.")

    store.jobs.task_runner.submit_replacing_queued_job(
        create_export_job(
            context,
            "Copying the picture",
            request,
            ImageExporter.render_image,
            set_clipboard_image,
            store.failed.emit,
        )
    )
