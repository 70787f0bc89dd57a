"""A card's controls, which stand in its header line if they fit, and otherwise in its options popover."""

from PySide6.QtWidgets import QWidget

from gui.widgets.box_layouts import make_hbox, make_vbox, wrap_layout_in_widget
from gui.widgets.inputs import ComboBox
from gui.widgets.labels import TextLabel

_SPACING = 4


class _ControlRow(QWidget):
    """A control, and the label that names it in the popover."""

    def __init__(self, control: QWidget, label: str, is_menu_only: bool) -> None:
        super().__init__()
        self.control, self.is_menu_only = control, is_menu_only
        self.label = TextLabel(label)
        self.setLayout(make_hbox(self.label, control))
        self.label.hide()
        self.combo_boxes: list[ComboBox] = list(self.findChildren(ComboBox))

    @property
    def is_control_shown(self) -> bool:
        """False if the view has hidden the control, or presentation mode has given it a zero size."""
        return self.control.isVisibleTo(self) and self.control.maximumWidth() > 0

    @property
    def required_width_in_header(self) -> int:
        """The width that the control needs, before its combo boxes take any spare width."""
        control, extra_width = self.control, sum(box.extra_width for box in self.combo_boxes)
        width = max(control.sizeHint().width() - extra_width, control.minimumWidth())
        return min(width, control.maximumWidth()) + _SPACING


class HeaderControls:
    def __init__(self, card: QWidget) -> None:
        self.header_layout, self._menu_layout = make_hbox(spacing=_SPACING), make_vbox(spacing=8)
        # The card owns it until the popover is created.
        self.menu_panel = wrap_layout_in_widget(self._menu_layout)
        self.menu_panel.setParent(card)
        self.menu_panel.hide()
        self._rows: list[_ControlRow] = []
        self._placement: tuple[list[_ControlRow], list[_ControlRow]] = [], []

    @property
    def has_controls_in_popover(self) -> bool:
        return bool(self._placement[1])

    def add_control(self, control: QWidget, label: str, is_menu_only: bool) -> None:
        self._rows.append(row := _ControlRow(control, label, is_menu_only))
        self._menu_layout.addWidget(row)
        row.hide()

    def distribute_between_header_and_popover(self, available_width: int, menu_button_width: int) -> None:
        """Put the controls that fit in `available_width` in the header, and the others in the menu panel.

        `menu_button_width` is the width that is lost if any control is in the menu panel.
        """
        rows = [row for row in self._rows if row.is_control_shown]
        if (
            any(row.is_menu_only for row in rows)
            or sum(row.required_width_in_header for row in rows) > available_width
        ):
            available_width -= menu_button_width
        header_rows = []
        for row in rows:
            if (
                not row.is_menu_only
                and (available_width := available_width - row.required_width_in_header) >= 0
            ):
                header_rows.append(row)
        boxes = [box for row in header_rows for box in row.combo_boxes]
        spare_width = available_width if all(row.is_menu_only or row in header_rows for row in rows) else 0
        for index, box in enumerate(sorted(boxes, key=lambda box: len(box.currentText()))):
            box.widen_to_fit_text(spare_width // (len(boxes) - index))
            spare_width -= box.extra_width
        placement = header_rows, [row for row in rows if row not in header_rows]
        if placement == self._placement:
            return
        self._placement = placement
        for layout, placed_rows in zip((self.header_layout, self._menu_layout), placement, strict=True):
            for index, row in enumerate(placed_rows):
                if layout.indexOf(row) != index:
                    self.header_layout.removeWidget(row)
                    self._menu_layout.removeWidget(row)
                    layout.insertWidget(index, row)
                row.label.setVisible(layout is self._menu_layout and bool(row.label.text()))
        for row in self._rows:
            row.setVisible(row in rows)
