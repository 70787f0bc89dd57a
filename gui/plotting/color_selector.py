"""The control that selects the column by which the points of every plot are coloured."""

from PySide6.QtWidgets import QWidget

from core.workspace.options import COLOR_COLUMN, COLUMN_PREFIX, NO_COLOR
from core.workspace.snapshot import Snapshot
from gui.store.store import Store
from gui.widgets.box_layouts import make_hbox
from gui.widgets.inputs import ComboBox
from gui.widgets.labels import TextLabel


class ColorSelector(QWidget):
    def __init__(self, store: Store) -> None:
        super().__init__()
        self._option_values: list[str] = []
        self.combo_box = ComboBox(
            "The column that colours the points. Automatic uses a category of the model",
            lambda index: store.set_display_option(COLOR_COLUMN, self._option_values[index]),
        )
        self.setLayout(make_hbox(TextLabel("Colour by"), self.combo_box))

    def sync_items_with_snapshot(self, snapshot: Snapshot) -> None:
        names = [column.name for column in snapshot.table.columns]
        self._option_values = ["", NO_COLOR, *(COLUMN_PREFIX + name for name in names)]
        value = snapshot.state.display.get_option(COLOR_COLUMN)
        index = self._option_values.index(value) if value in self._option_values else 0
        self.combo_box.set_items_and_current_index(["Automatic", "None", *names], index)
