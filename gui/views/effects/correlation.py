"""The pairwise correlations of the response and the numeric predictors."""

from core.estimators.fit.location_scale import get_constant_sigma_fit
from core.statistics.inference.correlation import (
    MAX_COLUMNS,
    compute_correlations,
    list_response_and_numeric_predictors,
)
from core.workspace.snapshot import Snapshot
from gui.plotting.card import Card
from gui.runtime.message import Message, MessageLike
from gui.runtime.results import Ready
from gui.store.store import Store
from gui.views.effects.heat_map import HeatMap


class CorrelationView(Card):
    name = "correlation"
    heading = "Correlations"
    shows_best_fit = False
    supports_any_noise = supports_any_method = True

    def __init__(self, store: Store, use_gl: bool = False) -> None:
        super().__init__(store)
        self._caption_text = ""
        self.heat_map = HeatMap()
        self.heat_map.setAccessibleDescription(self.accessibleDescription())
        self.heat_map.changed.connect(self._update_caption)
        self.body.addWidget(self.heat_map, 1)

    def update_content_from_snapshot(self, snapshot: Snapshot) -> MessageLike | None:
        design = get_constant_sigma_fit(snapshot.least_squares).design
        if (column_count := len(list_response_and_numeric_predictors(design))) < 2:
            return "Correlations need a numeric predictor in the model."
        result = self.store.results.get_or_start_computing(
            "Correlations", snapshot, (), lambda progress: compute_correlations(design, progress)
        )
        if not isinstance(result, Ready):
            return result
        correlation_matrix = result.value
        self._caption_text = "Pearson’s r" if design.weights is None else "Weighted Pearson’s r"
        self._caption_text += f" of the first {MAX_COLUMNS:,} columns." if column_count > MAX_COLUMNS else "."
        self.heat_map.set_correlations(correlation_matrix)
        self._update_caption()
        return None

    def _update_caption(self) -> None:
        """Show the active cell's correlation in the caption, or else a description and a usage hint."""
        hint = (
            "Scroll to zoom, drag to move."
            if self.heat_map.is_too_small_for_all_labels
            else "Point at a cell to read it."
        )
        if self.heat_map.hasFocus():
            hint = "Arrow keys point, + and − zoom."
        self.set_caption(self.heat_map.active_cell_description or Message(self._caption_text, hint))
