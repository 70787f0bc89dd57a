"""The control that chooses how cross-validation assigns rows to folds, for every view that uses them."""

from PySide6.QtWidgets import QLayout, QWidget

from core.estimators.fit.fold_selection import list_grouping_column_names
from core.workspace.fold_choice import get_fold_request, with_fold_choice
from core.workspace.snapshot import Snapshot
from gui.store.store import Store
from gui.widgets.box_layouts import make_hbox
from gui.widgets.inputs import ComboBox
from gui.widgets.labels import TextLabel

_BASIC_CHOICES = {"Automatic": None, "Random": False, "Contiguous": True}


class FoldSelectorMixin:
    """Puts the choice of folds in the options popover of a `Card`, which it must precede among the bases."""

    store: Store

    def create_option_controls(self) -> list[QWidget | QLayout]:
        self._fold_choices: list[tuple[bool | None, str]] = []
        self.fold_assignment_combo = ComboBox(
            "Which observations are held out together. Automatic respects duplicates, groups and time",
            self._apply_fold_assignment_choice,
        )
        self.fold_assignment_combo.setMinimumContentsLength(12)
        return [make_hbox(TextLabel("Folds"), self.fold_assignment_combo)]

    def sync_options_popover(self, snapshot: Snapshot) -> None:
        request = get_fold_request(snapshot.state)
        names = snapshot.analysis.result_cache.get_or_compute(
            "fold group names",
            lambda: list_grouping_column_names(snapshot.least_squares.design, snapshot.table),
        )
        assert isinstance(names, list)
        names = list(dict.fromkeys(filter(None, [*names, request.group_name])))
        self._fold_choices = [*((c, "") for c in _BASIC_CHOICES.values()), *((None, name) for name in names)]
        current = (None, request.group_name) if request.group_name else (request.contiguous, "")
        self.fold_assignment_combo.set_items_and_current_index(
            [*_BASIC_CHOICES, *(f"By {name}" for name in names)], self._fold_choices.index(current)
        )

    def _apply_fold_assignment_choice(self, index: int) -> None:
        choice = self._fold_choices[index]
        self.store.apply_display_edit(lambda state: with_fold_choice(state, *choice))
