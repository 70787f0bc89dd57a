"""The landscape's display options, resolved against the current model."""

from dataclasses import dataclass

from core.model.design import SIGMA
from core.plot_data.landscape.parameterization import CoefficientScale
from core.workspace.likelihood_height import HeightKind, get_height_kind
from core.workspace.options import (
    LANDSCAPE_IS_3D,
    LANDSCAPE_REFITS,
    LANDSCAPE_SCALE,
    LANDSCAPE_SHOWS_RSS,
    LANDSCAPE_X_PARAMETER,
    LANDSCAPE_Y_PARAMETER,
)
from core.workspace.snapshot import Snapshot
from gui.plotting.parameter_plots import list_axis_parameter_names

_GAUSSIAN_ONLY_MESSAGE = (
    "Under this noise the fit does not minimise RSS, and refitting would take a search at every point."
)


@dataclass(frozen=True)
class LandscapeOptions:
    names: tuple[str, str]
    refits: bool
    is_rss: bool
    # None selects raw units, or centred units if the contours are too narrow to see.
    scale: CoefficientScale | None
    is_3d: bool = False
    height_kind: HeightKind = HeightKind.NLL

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot) -> LandscapeOptions:
        display, terms = snapshot.state.display, snapshot.least_squares.terms
        slopes = terms[1:] if len(terms) > 2 and snapshot.least_squares.design.has_intercept else terms
        defaults = [*slopes[:2], SIGMA]
        names = list_axis_parameter_names(snapshot)
        x_name = name if (name := display.get_option(LANDSCAPE_X_PARAMETER)) in names else defaults[0]
        y_name = next(
            n
            for n in (display.get_option(LANDSCAPE_Y_PARAMETER), defaults[1], defaults[0])
            if n in names and n != x_name
        )
        is_rss = display.get_option(LANDSCAPE_SHOWS_RSS) and not explain_unavailable_rss(snapshot)
        return cls(
            (x_name, y_name),
            display.get_option(LANDSCAPE_REFITS, len(terms) > 2)
            and not explain_unavailable_refit(snapshot, (x_name, y_name)),
            is_rss,
            next((scale for scale in CoefficientScale if scale == display.get_option(LANDSCAPE_SCALE)), None),
            display.get_option(LANDSCAPE_IS_3D),
            HeightKind.NLL if is_rss else get_height_kind(snapshot.state),
        )


def explain_unavailable_refit(snapshot: Snapshot, names: tuple[str, str]) -> str:
    if not snapshot.analysis.noise_distribution.is_gaussian:
        return _GAUSSIAN_ONLY_MESSAGE
    if snapshot.guess.scale_slopes.keys().isdisjoint(names):
        return ""
    return "With γ on an axis, refitting would take a fit at every point."


def explain_unavailable_rss(snapshot: Snapshot) -> str:
    if not snapshot.analysis.noise_distribution.is_gaussian:
        return _GAUSSIAN_ONLY_MESSAGE
    return "Where σ varies with x, the RSS does not measure the fit." * bool(snapshot.analysis.scale_fit)
