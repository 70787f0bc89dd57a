"""The import preview's column panel: each column's inferred type and its role in the model."""

from collections.abc import Callable
from dataclasses import replace

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFrame, QHeaderView, QTreeWidget, QTreeWidgetItem

from core.data.table import Column, ColumnKind, casefold_name
from core.model.editing import get_source_column_name
from core.workspace.changes import with_response
from gui.documents.importing.import_task import ImportRequest, ImportResult
from gui.documents.importing.reasons import (
    NO_RESPONSE,
    RESPONSE,
    UnusedReason,
    get_reason_column_is_not_predictor,
)
from gui.rendering import text
from gui.style import theme
from gui.style.theme import CAPTION, to_qcolor, to_qfont
from gui.widgets.box_layouts import make_vbox
from gui.widgets.check_box_delegate import CheckBoxDelegate
from gui.widgets.inputs import ComboBox
from gui.widgets.labels import TextLabel, make_caption_label
from gui.widgets.tooltips import format_tooltip_as_html, set_enabled_with_reason

_KINDS = (None, *ColumnKind)
_EXPLANATION_LINES = 2
_CHECKED, _UNCHECKED = Qt.CheckState.Checked, Qt.CheckState.Unchecked


class ColumnPanel(QFrame):
    # Emitted when the user selects another column.
    selection_changed = Signal()

    def __init__(self, result: ImportResult, on_request_changed: Callable[[ImportRequest], object]) -> None:
        super().__init__()
        self._result, self._on_request_changed = result, on_request_changed
        self._columns: tuple[Column, ...] = ()
        self._responses: list[str] = []
        self._reasons: dict[str, UnusedReason] = {}
        self.response_combo = ComboBox("The column to predict", self._reimport_with_selected_response)
        self.response_combo.setPlaceholderText("Choose a column")
        self.kind_combo = ComboBox("The type of the selected column", self._override_selected_column_type)
        self._kind_title = make_caption_label()
        self.explanation = TextLabel(style=CAPTION, muted=True, wrap=True)
        self.explanation.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.explanation.setFixedHeight(_EXPLANATION_LINES * self.explanation.fontMetrics().lineSpacing() + 2)
        self.column_list = QTreeWidget(columnCount=2)
        self.column_list.setHeaderHidden(True)
        self.column_list.setRootIsDecorated(False)
        self.column_list.setUniformRowHeights(True)
        self.column_list.setAccessibleName("Predictors")
        self.column_list.setStyleSheet("QTreeView::item { height: 24px; }")
        CheckBoxDelegate(self.column_list)
        self.column_list.header().setStretchLastSection(False)
        self.column_list.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.column_list.itemChanged.connect(self._reimport_with_checked_predictors)
        self.column_list.currentItemChanged.connect(self._show_selected_column_details)
        self.column_list.currentItemChanged.connect(self.selection_changed)
        widgets = (
            make_caption_label("Response"),
            self.response_combo,
            8,
            make_caption_label("Predictors"),
            self.column_list,
            self.explanation,
        )
        self.setLayout(
            make_vbox(*widgets, 4, self._kind_title, self.kind_combo, spacing=3, margins=(14, 12, 14, 14))
        )
        self.setObjectName("card")
        self.setFixedWidth(320)

    @property
    def selected_column(self) -> Column | None:
        index = self.column_list.currentIndex().row()
        return self._columns[index] if 0 <= index < len(self._columns) else None

    def set_pending_import_request(self, request: ImportRequest) -> None:
        """Base further edits on `request`, although its read has not finished."""
        self._result = replace(self._result, request=request)

    def show_import_result(self, result: ImportResult) -> None:
        self._result, selected = result, self.selected_column
        columns = result.reading.table.columns if result.reading else ()
        response, used_columns = (
            get_source_column_name(result.model.outcome) if result.model else None,
            result.model_column_names,
        )
        self._responses = [
            table_column.name
            for table_column in columns
            if table_column.is_numeric or table_column.name == response
        ]
        self.response_combo.set_items_and_current_index(
            self._responses, self._responses.index(response) if response else -1
        )
        set_enabled_with_reason(self.response_combo, bool(self._responses), "No column can be a response.")
        self.column_list.blockSignals(True)
        if columns != self._columns:
            self._columns = columns
            self.column_list.clear()
            self.column_list.addTopLevelItems(
                [QTreeWidgetItem([table_column.name]) for table_column in columns]
            )
            index = next(
                (
                    i
                    for i, table_column in enumerate(columns)
                    if selected and table_column.name == selected.name
                ),
                0,
            )
            self.column_list.setCurrentIndex(self.column_list.model().index(index, 0))
        self._reasons = _build_unused_column_reasons(result, columns)
        for item, table_column in zip(self._column_list_items, columns, strict=True):
            reason = self._reasons.get(table_column.name)
            item.setText(
                1,
                "in doubt"
                if table_column.parse_error
                else reason.short_text
                if reason
                else table_column.kind,
            )
            item.setFont(1, to_qfont(CAPTION))
            item.setForeground(1, to_qcolor(theme.current.muted))
            tooltip = format_tooltip_as_html(
                f"{table_column.name}\n{reason.full_text if reason else 'It is in the model.'}"
            )
            item.setToolTip(0, tooltip)
            item.setToolTip(1, tooltip)
            check_state = (
                None
                if table_column.name == response
                else _CHECKED
                if table_column.name in used_columns
                else _UNCHECKED
            )
            item.setData(0, Qt.ItemDataRole.CheckStateRole, check_state)
            flags = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable
            is_checkable = response is not None and table_column.name != response
            item.setFlags(flags | Qt.ItemFlag.ItemIsUserCheckable if is_checkable else flags)
        self.column_list.blockSignals(False)
        short_texts = {"response", *(reason.short_text for reason in self._reasons.values())}
        self.column_list.setColumnWidth(
            1, round(max(text.measure_string_width(short_text, CAPTION) for short_text in short_texts)) + 12
        )
        self._show_selected_column_details()

    @property
    def _column_list_items(self) -> list[QTreeWidgetItem]:
        return [item for index in range(len(self._columns)) if (item := self.column_list.topLevelItem(index))]

    def _show_selected_column_details(self) -> None:
        if selected := self.selected_column:
            reason = self._reasons.get(selected.name)
            self.explanation.setText(reason.full_text if reason else "")
            types = {casefold_name(name): kind for name, kind in self._result.request.options.types}
            explicit_kind = types.get(casefold_name(selected.name))
            automatic = "Auto" if explicit_kind else f"Auto: {selected.kind.title()}"
            self._kind_title.setText(f"Type of “{selected.name}”")
            self.kind_combo.set_items_and_current_index(
                [automatic, *(kind.title() for kind in ColumnKind)], _KINDS.index(explicit_kind)
            )

    def _override_selected_column_type(self, index: int) -> None:
        if selected := self.selected_column:
            request = self._result.request
            types = [
                entry
                for entry in request.options.types
                if casefold_name(entry[0]) != casefold_name(selected.name)
            ]
            if kind := _KINDS[index]:
                types.append((selected.name, kind))
            self._on_request_changed(replace(request, options=replace(request.options, types=tuple(types))))

    def _reimport_with_selected_response(self, index: int) -> None:
        model, response = self._result.model, self._responses[index]
        self._reimport_with_response_and_predictors(
            response, with_response(model, response).predictor_names if model else None
        )

    def _reimport_with_checked_predictors(self) -> None:
        if model := self._result.model:
            checked_names = [
                item.text(0) for item in self._column_list_items if item.checkState(0) == _CHECKED
            ]
            response = get_source_column_name(model.outcome)
            self._reimport_with_response_and_predictors(
                response, tuple(name for name in checked_names if name != response)
            )

    def _reimport_with_response_and_predictors(
        self, response: str, predictors: tuple[str, ...] | None
    ) -> None:
        request = self._result.request
        choices = replace(request.choices, response=response, predictors=predictors)
        self._on_request_changed(replace(request, choices=choices))


def _build_unused_column_reasons(
    result: ImportResult, columns: tuple[Column, ...]
) -> dict[str, UnusedReason]:
    """Return, by name, the reason why each unchecked column is not a predictor."""
    if result.model is None:
        return {table_column.name: NO_RESPONSE for table_column in columns}
    used_columns = result.model_column_names
    unused = {
        table_column.name: get_reason_column_is_not_predictor(table_column, result.is_default_model)
        for table_column in columns
        if table_column.name not in used_columns
    }
    return unused | {get_source_column_name(result.model.outcome): RESPONSE}
