"""The equation bar's contents while an experiment is shown instead of the loaded data."""

from core.statistics.measurement.line import LineExperiment
from core.statistics.measurement.picture import PIXEL_COUNT, PictureExperiment
from core.util.text import UNDEFINED, format_number
from core.workspace.state import State
from gui.panels.readouts import Readout
from gui.store.layouts import is_picture_experiment_shown

EQUATION = "𝑌 = 𝐵𝑥 + 𝑍,   𝑍 ~ 𝒩(0, 𝜎²𝐼)"


def describe_experiment(state: State) -> tuple[str, list[tuple[Readout, str]]]:
    """Return the caption of `EQUATION` and the readouts, for the experiment that `state` shows.

    Each readout comes with its widest usual value, so that the layout is stable during a drag.
    """
    if is_picture_experiment_shown(state):
        picture = PictureExperiment.from_state(state)
        tooltip = "The root mean square of the estimate’s error. True pixels run from −1 to 1."
        return "Y measures random weighted sums of the pixels x", [
            *_build_size_readouts(picture.measurement_count, picture.rank, PIXEL_COUNT),
            (Readout("RMS error", format_number(picture.error, 2), "", tooltip), "0.000"),
        ]
    line = LineExperiment.from_state(state)
    readouts = _build_size_readouts(len(line.positions), line.rank, 2)
    for index, name in enumerate(("intercept", "slope")):
        value = (
            UNDEFINED if line.covariance is None else format_number(line.covariance[index, index] ** 0.5, 2)
        )
        tooltip = f"The standard error of the {name}, from σ²(BᵀB)⁻¹. It needs no Y."
        readouts.append((Readout(f"SE of {name}", value, "", tooltip), "0.000"))
    return "A row of B is (1, t), so Y measures x₁ + x₂ t", readouts


def _build_size_readouts(row_count: int, rank: int, unknown_count: int) -> list[tuple[Readout, str]]:
    rank_tooltip = "The number of independent rows of B, of the number that a unique estimate needs."
    return [
        (Readout("n", str(row_count), "", "The number of measurements, which are the rows of B."), "000"),
        (
            Readout("Rank of B", f"{rank} of {unknown_count}", "", rank_tooltip),
            f"{unknown_count} of {unknown_count}",
        ),
    ]
