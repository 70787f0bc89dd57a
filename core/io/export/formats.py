"""Export contents and file formats. The menus and the CLI import this module, so it has few imports."""

import re
from enum import StrEnum
from pathlib import Path

from core.util.errors import InputError
from core.util.text import join_with_conjunction


class ExportContent(StrEnum):
    TABLE = "table"
    EQUATION = "equation"
    DATA = "data"
    SCRIPT = "script"


class ExportFormat(StrEnum):
    """An export file format. The value is its file extension."""

    CSV = ".csv"
    MARKDOWN = ".md"
    LATEX = ".tex"
    PYTHON = ".py"
    R = ".R"

    @property
    def label(self) -> str:
        return {"CSV": "CSV", "LATEX": "LaTeX"}.get(self.name, self.name.title())


FORMATS_BY_CONTENT = {
    ExportContent.TABLE: (ExportFormat.CSV, ExportFormat.MARKDOWN, ExportFormat.LATEX),
    ExportContent.EQUATION: (ExportFormat.LATEX,),
    ExportContent.DATA: (ExportFormat.CSV,),
    ExportContent.SCRIPT: (ExportFormat.PYTHON, ExportFormat.R),
}


def infer_export_format(path: Path, content_name: str | None = None) -> tuple[ExportContent, ExportFormat]:
    """Return the content and format for the extension of `path`, or raise InputError.

    Without `content_name`, the first content that supports the extension is chosen.
    """
    contents = [ExportContent(content_name)] if content_name else list(ExportContent)
    for content in contents:
        for file_format in FORMATS_BY_CONTENT[content]:
            if file_format.lower() == path.suffix.lower():
                return content, file_format
    extensions = list(
        dict.fromkeys(
            file_format.value for content in contents for file_format in FORMATS_BY_CONTENT[content]
        )
    )
    alternatives = join_with_conjunction(extensions).replace(" and ", " or ")
    raise InputError(
        f"The name must end in {alternatives}{f' for the {content_name}' if content_name else ''}, "
        f"and “{path.name}” does not."
    )


def build_default_filename(title: str, content: ExportContent, file_format: ExportFormat) -> str:
    stem_suffixes = {
        ExportContent.TABLE: "coefficients",
        ExportContent.DATA: "fitted",
        ExportContent.SCRIPT: "fit",
    }
    return f"{sanitize_filename(Path(title).stem)}-{stem_suffixes.get(content, content)}{file_format}"


def sanitize_filename(name: str) -> str:
    """Return `name` reduced to at most 80 ASCII characters that are valid on any file system."""
    return "-".join(re.findall(r"[A-Za-z0-9_]+", name))[:80] or "plumbline"
