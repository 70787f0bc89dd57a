"""The actions that export numeric results. Their dialog is imported lazily."""

from core.io.export.formats import ExportContent
from gui.shell.actions.target import ActionTarget, WindowAction
from gui.store.action import Action, is_fitted


def _build_export_action(content: ExportContent, text: str, tooltip: str) -> WindowAction:
    def open_numeric_export_dialog(window: ActionTarget) -> None:
        from gui.export.numbers.dialog import NumericExportDialog

        NumericExportDialog(window.window(), window.store, content).open()

    return Action(f"export {content}", "Export", text, "", tooltip, open_numeric_export_dialog, is_fitted)


NUMERIC_EXPORT_ACTIONS: tuple[WindowAction, ...] = (
    _build_export_action(
        ExportContent.TABLE, "Coefficients or equation…", "Copy or save them as CSV, Markdown or LaTeX"
    ),
    _build_export_action(
        ExportContent.DATA, "Data with residuals…", "Every row with its fitted value and residual, as CSV"
    ),
    _build_export_action(
        ExportContent.SCRIPT, "Python or R script…", "A script that fits this model again, with its data"
    ),
)
