"""Combo boxes that override the inferred read options. Each one's first item is the inferred value."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtWidgets import QWidget

from core.data.readers.options import DEFAULT_READ_OPTIONS, ReadOptions, split_column_and_missing_code
from core.data.table import ColumnKind
from gui.documents.importing.import_task import ImportResult
from gui.documents.importing.missing_field import MissingCodesField
from gui.widgets.box_layouts import STRETCH, make_hbox, make_vbox, wrap_layout_in_widget
from gui.widgets.inputs import ComboBox
from gui.widgets.labels import make_caption_label

_TITLES = {
    "sheet": "Sheet",
    "header_row": "Header row",
    "separator": "Separator",
    "decimal": "Decimal mark",
    "date_order": "Date order",
    "encoding": "Encoding",
}
_LABELS: dict[str, Mapping[Any, str]] = {
    "separator": {",": "Comma", ";": "Semicolon", "\t": "Tab", " ": "Spaces", "|": "Bar", ":": "Colon"},
    "decimal": {".": "Point", ",": "Comma"},
    "date_order": {"dmy": "Day first", "mdy": "Month first"},
    "encoding": {
        "utf-8": "UTF-8",
        "utf-16le": "UTF-16 LE",
        "utf-16be": "UTF-16 BE",
        "windows-1252": "Western",
        "mac-roman": "Western, old Mac",
        "cp1250": "Central European",
        "cp1251": "Cyrillic",
        "cp1253": "Greek",
        "cp1254": "Turkish",
        "cp1255": "Hebrew",
        "cp1256": "Arabic",
        "cp1257": "Baltic",
        "cp932": "Japanese",
        "gb18030": "Chinese, simplified",
        "big5": "Chinese, traditional",
        "cp949": "Korean",
    },
}
# The number of leading rows offered as the header, even without preview rows.
_HEADER_CANDIDATE_COUNT = 40


class ReadOptionsBar(QWidget):
    def __init__(self, on_changed: Callable[[ReadOptions], object]) -> None:
        super().__init__()
        self._on_changed, self._options = on_changed, DEFAULT_READ_OPTIONS
        self._values: dict[str, list[Any]] = {}
        self.combo_boxes = {
            field: ComboBox(title, partial(self._submit_selected_option, field))
            for field, title in _TITLES.items()
        }
        self._groups = {
            f: wrap_layout_in_widget(
                make_vbox(make_caption_label(_TITLES[f]), self.combo_boxes[f], spacing=3)
            )
            for f in _TITLES
        }
        self.missing_field = MissingCodesField(self._submit_missing_codes)
        self._groups["missing"] = wrap_layout_in_widget(
            make_vbox(make_caption_label("Missing values"), self.missing_field, spacing=3)
        )
        layout = make_hbox(*self._groups.values(), STRETCH, spacing=10)
        for group in self._groups.values():
            group.setMaximumWidth(190)
            layout.setStretchFactor(group, 100)
        self.setLayout(layout)

    def show_read_options(self, result: ImportResult) -> None:
        self._options, reading = result.request.options, result.reading
        self.missing_field.show_missing_codes(self._options.missing)
        inferred_options = reading.resolved_options if reading else DEFAULT_READ_OPTIONS
        lines = sorted(
            {*range(1, _HEADER_CANDIDATE_COUNT + 1), *(r.line for r in (reading.preview if reading else ()))}
        )
        labels_by_field: dict[str, Mapping[Any, str]] = {
            **_LABELS,
            "sheet": {sheet: sheet for sheet in result.sheets},
            "header_row": {0: "None"} | {line: f"Row {line:,}" for line in lines},
        }
        is_text = not result.sheets and (reading is None or inferred_options.header_row is not None)
        is_applicable = {
            "sheet": bool(result.sheets),
            "header_row": is_text or bool(result.sheets),
            "separator": is_text,
            "decimal": True,
            "date_order": any(kind is ColumnKind.DATE for _, kind in inferred_options.types),
            "encoding": is_text and result.request.path is not None,
        }
        for field, labels in labels_by_field.items():
            explicit, inferred = getattr(self._options, field), getattr(inferred_options, field)
            is_inferred = explicit is None and inferred is not None
            entries = {None: f"Auto: {labels.get(inferred, inferred)}" if is_inferred else "Auto", **labels}
            entries.setdefault(explicit, str(explicit))
            self._values[field] = list(entries)
            self.combo_boxes[field].set_items_and_current_index(
                list(entries.values()), self._values[field].index(explicit)
            )
            self._groups[field].setVisible(is_applicable[field] or explicit is not None)

    def _submit_missing_codes(self, entries: tuple[str, ...]) -> None:
        self._on_changed(replace(self._options, missing=entries))

    def _submit_selected_option(self, field: str, index: int) -> None:
        options = replace(self._options, **{field: self._values[field][index]})
        if options == self._options:
            return
        # Types and some codes depend on column names, and a header row is specific to its sheet.
        if field not in ("decimal", "date_order"):
            missing, not_missing = (
                tuple(entry for entry in entries if not split_column_and_missing_code(entry)[0])
                for entries in (options.missing, options.not_missing)
            )
            options = replace(options, types=(), missing=missing, not_missing=not_missing)
        self._on_changed(replace(options, header_row=None) if field == "sheet" else options)
