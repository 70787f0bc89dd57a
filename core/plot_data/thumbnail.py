"""Plot data for the thumbnail of an example data set."""

import numpy as np

from core.util.arrays import Matrix, Progress
from core.workspace.analysis import compute_least_squares
from core.workspace.initial_state import create_example_state
from core.workspace.model_slice import ModelSlice, choose_axis_predictors, get_default_predictor_value


def compute_example_points_and_curve(name: str, progress: Progress) -> tuple[Matrix, Matrix]:
    """Return the points and fitted curve of example `name` along one predictor, scaled to the unit square."""
    state = create_example_state(name)
    fit = compute_least_squares(state, progress)  # Bypass the cache, which would evict the user's fit.
    design = fit.design
    axis_predictors = choose_axis_predictors(design, state.display.plane_predictors, 1)
    fixed_values = {
        column.name: get_default_predictor_value(design, column.name)
        for column in design.predictor_columns
        if column not in axis_predictors
    }
    model_slice = ModelSlice(design, axis_predictors, fixed_values, np.arange(design.row_count))
    x = np.linspace(*axis_predictors[0].min_and_max, 60)[:, np.newaxis]
    points = np.column_stack(
        [
            model_slice.plotted_predictor_values,
            model_slice.compute_response_adjusted_to_slice(fit.conditioned_coefficients),
        ]
    )
    line = np.column_stack([x, model_slice.compute_mean_response(fit.conditioned_coefficients, x)])
    combined = np.vstack([points, line])
    low, extent = combined.min(axis=0), np.ptp(combined, axis=0)
    return (points - low) / extent, (line - low) / extent
