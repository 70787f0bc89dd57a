"""Predictions for a whole table of new rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from core.data.table import Column, ColumnKind, Table
from core.statistics.prediction.extrapolation import DataDomain, predict_with_warnings
from core.statistics.prediction.intervals import (
    CONFIDENCE_BOUNDS,
    POINT_ESTIMATE,
    PREDICTION_BOUNDS,
    Predictor,
)
from core.statistics.prediction.new_rows import MatchedColumns, match_columns_to_predictors
from core.util.arrays import Mask, Matrix, Progress, ignore_progress
from core.util.text import format_count_with_noun


@dataclass(frozen=True, eq=False)
class BatchPrediction:
    table: Table
    predictor: Predictor
    # The columns of `table` that were used, keyed by their names in the model.
    inputs: dict[str, Column]
    predictions: Matrix
    # For each row, why it has no prediction, or a warning. Missing if there is neither.
    row_notes: Column
    extrapolated_count: int
    unpredicted_count: int

    @property
    def summary_text(self) -> str:
        parts = [format_count_with_noun(self.table.row_count, "row")]
        parts += [f"{self.extrapolated_count:,} extrapolated"] * bool(self.extrapolated_count)
        parts += [f"{self.unpredicted_count:,} with no prediction"] * bool(self.unpredicted_count)
        sentences = [
            f"{', '.join(parts)}.",
            self.predictor.describe_interval_caveats(self.inputs),
            *self.table.notes,
        ]
        return " ".join(filter(None, sentences))


def predict_rows(
    table: Table, predictor: Predictor, domain: DataDomain, progress: Progress = ignore_progress
) -> BatchPrediction:
    matched = match_columns_to_predictors(table, predictor.design)
    predictions, row_notes = np.empty((table.row_count, 5)), _RowNotes(table.row_count)
    extrapolated_count = 0
    for rows in predictor.design.iter_row_block_slices(0, table.row_count):
        values = {name: vector[rows] for name, vector in matched.values.items()}
        block_predictions, failures, extrapolations = predict_with_warnings(
            predictor, domain, values, rows.stop - rows.start
        )
        for reason, mask in (*_iter_missing_or_unseen_level_masks(matched, predictor, rows), *failures):
            block_predictions[np.broadcast_to(mask, len(block_predictions))] = np.nan
            row_notes.add_note_to_rows_without_one(f"No prediction: {reason}", rows, mask)
        extrapolated_count += sum(
            row_notes.add_note_to_rows_without_one(message, rows, mask) for message, mask in extrapolations
        )
        if predictor.has_weight_columns(values) and not predictor.fit_without_intervals:
            message = "No weight above 0, so the typical one is assumed"
            row_notes.add_note_to_rows_without_one(
                message, rows, np.isnan(predictor.compute_observation_weights(values))
            )
        for name in predictor.design.model.scale_model.predictor_names:
            if name in values and predictor.has_intervals:
                is_unknown = np.isnan(values[name])
                block_predictions[is_unknown, PREDICTION_BOUNDS] = np.nan
                message = f"No prediction interval: σ(x) needs a known value of {name}"
                row_notes.add_note_to_rows_without_one(message, rows, is_unknown)
        if predictor.design.model.scale_terms and predictor.has_intervals:
            row_notes.add_note_to_rows_without_one(
                "No prediction interval: σ(x) has no value here",
                rows,
                np.isnan(block_predictions[:, PREDICTION_BOUNDS.start])
                & ~np.isnan(block_predictions[:, CONFIDENCE_BOUNDS.start]),
            )
        row_notes.add_note_to_rows_without_one(
            "An interval is open-ended", rows, np.asarray(np.isinf(block_predictions).any(axis=1))
        )
        predictions[rows] = block_predictions
        progress(rows.stop / table.row_count)
    unpredicted_count = int(np.isnan(predictions[:, POINT_ESTIMATE]).sum())
    notes = Column("Note", row_notes.codes, ColumnKind.CATEGORY, tuple(row_notes.texts) or ("",))
    return BatchPrediction(
        table, predictor, matched.columns, predictions, notes, extrapolated_count, unpredicted_count
    )


class _RowNotes:
    """One note per row: the first that is added for it."""

    def __init__(self, row_count: int) -> None:
        self.codes: NDArray[np.float64] = np.full(row_count, np.nan)
        self.texts: dict[str, int] = {}

    def add_note_to_rows_without_one(self, message: str, rows: slice, mask: Mask) -> int:
        """Assign `message` to the rows in `mask` that have no note yet, and return their count."""
        if (is_assigned := mask & np.isnan(self.codes[rows])).any():
            self.codes[rows][is_assigned] = self.texts.setdefault(message, len(self.texts))
        return int(is_assigned.sum())


def _iter_missing_or_unseen_level_masks(
    matched: MatchedColumns, predictor: Predictor, rows: slice
) -> Iterator[tuple[str, Mask]]:
    for name in predictor.design.model.predictor_names:
        if (is_unknown := np.isnan(matched.values[name][rows])).any():
            yield f"{name} is missing", np.isnan(matched.columns[name].values[rows])
            yield f"the fit never saw this level of {name}", is_unknown
