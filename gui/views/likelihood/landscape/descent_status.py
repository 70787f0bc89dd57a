"""The descent problem shared by the landscape and descent views, and the descent's status messages."""

import math

from core.model.design import SIGMA
from core.plot_data.fixed_scale import refit_mean_at_fixed_scale
from core.plot_data.landscape.descent import (
    MAX_ESTIMATED_STEPS,
    DescentProblem,
    DescentStatus,
    DescentTrajectory,
    compute_excess_nll_due_to_sigma,
)
from core.plot_data.landscape.parameterization import CoefficientScale, get_parameterization
from core.util.arrays import Progress
from core.util.text import format_count_with_noun, format_number, format_superscript
from core.workspace.options import STANDARDIZE_DESCENT
from core.workspace.snapshot import Snapshot
from core.workspace.state import State
from gui.runtime.message import Message, MessageLike
from gui.runtime.results import Result
from gui.store.store import Store
from gui.views.likelihood.landscape.parameter_trail import ParameterTrail

_AT_MINIMUM_MESSAGE = Message(
    "The sliders are at the minimum already.", hint="Drag the marker up the landscape first."
)
# A smaller NLL difference is displayed as +0.0 in the equation bar.
MIN_VISIBLE_NLL = 0.05


def is_descent_standardized(state: State) -> bool:
    return state.display.get_option(STANDARDIZE_DESCENT)


def request_descent_problem(store: Store, snapshot: Snapshot) -> Result[DescentProblem]:
    scale = CoefficientScale.STANDARDIZED if is_descent_standardized(snapshot.state) else CoefficientScale.RAW
    parameterization = get_parameterization(snapshot.analysis, scale, snapshot.state.locks)
    guess, has_scale_terms = snapshot.guess, snapshot.analysis.scale_fit is not None

    def compute_problem(progress: Progress) -> DescentProblem:
        if has_scale_terms:
            guess.cache_exact_nll(progress)
            optimum = refit_mean_at_fixed_scale(guess, snapshot.fixed_coefficients)
        else:
            optimum = snapshot.get_least_squares_fit_given_locks(progress)
        return DescentProblem.from_parameterization(parameterization, optimum, progress)

    return store.results.get_or_start_computing(
        "Computing the gradient",
        snapshot,
        (parameterization, snapshot.constrained_fit_cache_key, tuple(guess.scale_slopes.values())),
        compute_problem,
        passes=guess.is_nll_approximate if has_scale_terms else len(snapshot.fixed_coefficients) > 0,
    )


def describe_descent_status(
    snapshot: Snapshot, problem: DescentProblem, trail: ParameterTrail, rate: float, has_switch: bool
) -> MessageLike:
    """Return the status message. `has_switch` is whether the Standardised switch is visible."""
    trajectory, is_gaussian = trail.trajectory, snapshot.analysis.noise_distribution.is_gaussian
    if trail.jump_start and not is_gaussian:
        return "The normal equations give least squares, which is not the minimum under this noise."
    if trail.jump_start and trail.comparison:
        return (
            f"Descent took {format_count_with_noun(trail.comparison.step_count, 'step')}. "
            f"The normal equations take one."
        )
    if trail.jump_start:
        if sigma_note := _describe_excess_nll_from_sigma(snapshot):
            return f"Solved in one step, with no rate to choose.{sigma_note}"
        return "The normal equations set the gradient to 0 and solve: one step, and no rate to choose."
    if trajectory is None and snapshot.state.guess is None:
        return _AT_MINIMUM_MESSAGE
    if trajectory is None:
        warning = (
            f" It diverges at rates above {format_number(problem.max_stable_learning_rate)}." * is_gaussian
        )
        return f"Each step moves the coefficients against the gradient.{warning}"
    return (
        _describe_gaussian_descent_status(snapshot, trajectory, rate, has_switch)
        if is_gaussian
        else _describe_non_gaussian_descent_status(trajectory)
    )


def _describe_gaussian_descent_status(
    snapshot: Snapshot, trajectory: DescentTrajectory, rate: float, has_switch: bool
) -> MessageLike:
    steps, status, max_rate = (
        format_count_with_noun(trajectory.step_count, "step"),
        trajectory.convergence_status,
        trajectory.problem.max_stable_learning_rate,
    )
    advice = f"Take a rate below {format_number(max_rate)}."
    if status is DescentStatus.ARRIVED:
        return (
            f"At the minimum after {steps}.{_describe_excess_nll_from_sigma(snapshot)}"
            if trajectory.step_count
            else _AT_MINIMUM_MESSAGE
        )
    if status is DescentStatus.DIVERGING:
        return f"Diverging: each step overshoots by more. {advice}"
    if status is DescentStatus.DIVERGED:
        return f"It diverged, and was stopped after {steps}. {advice}"
    if status is DescentStatus.DESCENDING:
        return f"Going down: {steps} so far."
    if rate >= max_rate:
        return f"After {steps}: at this rate it will never reach the minimum. {advice}"
    forecast = f"It needs {_format_approximate_count(trajectory.estimate_remaining_steps(rate))} more."
    if status is DescentStatus.EXHAUSTED:
        return f"Slow: {steps}, and still not at the minimum. {forecast}"
    if rate < 0.1 * max_rate:
        return f"Slow after {steps}, as the rate is low. {forecast}"
    if trajectory.problem.parameterization.scale is CoefficientScale.RAW:
        remedy = " Try Standardised." if has_switch else ""
        return f"Slow after {steps}, as the raw valley is long and narrow. {forecast}{remedy}"
    return f"Slow after {steps}, as the valley is long and narrow. {forecast}"


def _describe_non_gaussian_descent_status(trajectory: DescentTrajectory) -> str:
    """Return the status under a loss whose derivative is bounded, so that no rate causes overflow."""
    steps = format_count_with_noun(trajectory.step_count, "step")
    return {
        DescentStatus.DESCENDING: f"Going down: {steps} so far.",
        DescentStatus.CRAWLING: f"Slow: {steps}, and still going down.",
        DescentStatus.HOPPING: "Oscillating: the steps are too long to converge. Take a lower rate.",
        DescentStatus.DIVERGED: f"It oscillates above where it began, after {steps}. Take a lower rate.",
        DescentStatus.STALLED: f"It gets no lower at this rate, after {steps}.",
        DescentStatus.EXHAUSTED: f"Slow: {steps}, and still not at the minimum.",
    }[trajectory.convergence_status]


def _describe_excess_nll_from_sigma(snapshot: Snapshot) -> str:
    if (excess := compute_excess_nll_due_to_sigma(snapshot.guess)) < MIN_VISIBLE_NLL:
        return ""
    reason = "is locked" if SIGMA in snapshot.state.locks else "was held: Fit (F) sets it too"
    return f" Another {format_number(excess)} of NLL is due to σ, which {reason}."


def _format_approximate_count(step_count: float) -> str:
    if math.isinf(step_count):
        return f"over 10{format_superscript(round(math.log10(MAX_ESTIMATED_STEPS)))}"
    mantissa, exponent = f"{step_count:.0e}".split("e")
    if int(exponent) < 6:
        return f"about {float(f'{step_count:.2g}'):,.0f}"
    return f"about {mantissa} × 10{format_superscript(int(exponent))}"
