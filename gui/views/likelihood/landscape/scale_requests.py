"""Results that read every row when σ has terms, shared by the landscape and the profile."""

from core.plot_data.fixed_scale import get_analysis_at_fixed_scale
from core.plot_data.landscape.parameterization import Parameterization
from core.plot_data.landscape.scale_surface import ScaleLossSurface, build_scale_surface
from core.util.arrays import Progress
from core.workspace.analysis import Analysis
from core.workspace.snapshot import Snapshot
from gui.runtime.results import Ready, Result
from gui.store.store import Store


def request_analysis_at_fixed_scale(store: Store, snapshot: Snapshot) -> Result[Analysis]:
    """Request the weighted least-squares problem of all rows at the γ of the guess."""
    guess = snapshot.guess
    if not (guess.is_reweighted and guess.is_nll_approximate):
        return Ready(get_analysis_at_fixed_scale(guess))

    def compute_analysis(progress: Progress) -> Analysis:
        guess.cache_exact_nll(progress)
        return get_analysis_at_fixed_scale(guess)

    return store.results.get_or_start_computing(
        "Reweighting the rows", snapshot, guess.exact_scale_slopes, compute_analysis, 8
    )


def request_scale_surface(
    store: Store, label: str, snapshot: Snapshot, parameterization: Parameterization, names: tuple[str, str]
) -> Result[ScaleLossSurface]:
    """Request the surface through the guess. Views that differ in `label` do not cancel each other's job."""
    guess = snapshot.guess
    fixed_values = tuple(
        parameterization.get_coordinate(name, guess)
        for name in (*snapshot.least_squares.terms, *guess.scale_slopes)
        if name not in names
    )
    return store.results.get_or_start_computing(
        label,
        snapshot,
        (parameterization, names, fixed_values),
        lambda progress: build_scale_surface(parameterization, names, guess, progress),
        8,
    )
