"""The landscape's caption: what is held or refitted, and how to read the heights."""

import math

from core.model.design import SIGMA
from core.plot_data.landscape.descent import DescentProblem
from core.plot_data.landscape.height_field import RadialHeightField
from core.plot_data.landscape.parameterization import CoefficientScale
from core.util.text import format_exp_as_mantissa_times_power_of_ten, format_number
from core.workspace.likelihood_height import HeightKind
from core.workspace.snapshot import Snapshot
from gui.plotting import parameter_plots
from gui.runtime.message import Message, MessageLike, join_messages
from gui.views.likelihood.landscape.descent_status import MIN_VISIBLE_NLL
from gui.views.likelihood.landscape.landscape_options import LandscapeOptions

_DRAG_HINT = "Drag the marker."


def format_likelihood_ratio(log_ratio: float) -> str:
    return (
        format_number(math.exp(log_ratio))
        if log_ratio > -6.9
        else format_exp_as_mantissa_times_power_of_ten(log_ratio)
    )


def build_landscape_caption(
    snapshot: Snapshot, options: LandscapeOptions, field: RadialHeightField, problem: DescentProblem | None
) -> Message:
    surface, kind = field.surface, options.height_kind
    other_terms = [term for term in snapshot.least_squares.terms if term not in surface.names]
    locked_count = sum(term in snapshot.state.locks for term in other_terms)
    has_sigma = SIGMA not in surface.names and not surface.is_rss
    caption: MessageLike
    if options.refits and len(other_terms) > locked_count:
        sigma_suffix = " and σ" * (has_sigma and surface.sigma is None)
        caption = f"The other {'unlocked ' * bool(locked_count)}terms{sigma_suffix} are refitted as you drag."
    elif other_terms:
        region_suffix = ", and the region takes them as known" * (
            surface.excess_nll_at_confidence_boundary is not None
        )
        caption = f"The other terms are held{region_suffix}."
        if has_sigma and (surface.scale_slopes or kind is HeightKind.LIKELIHOOD):
            caption += " So is σ, but the region refits it." if region_suffix else " So is σ."
    elif has_sigma:
        caption = (
            "σ is refitted as you drag."
            if surface.sigma is None
            else Message(hint=_DRAG_HINT, suffix="σ is held.")
        )
    else:
        caption = (
            "RSS does not depend on σ."
            if surface.is_rss and SIGMA in surface.names
            else Message(hint=_DRAG_HINT)
        )
    if surface.scale_slopes.keys() - set(surface.names):
        held = "γ is" if surface.scale_slopes.keys().isdisjoint(surface.names) else "The rest of γ is"
        caption = join_messages(caption, f"{held} held.")
    is_too_thin = options.scale is None and surface.parameterization.scale is CoefficientScale.CENTERED
    if problem and problem.parameterization.scale is not surface.parameterization.scale:
        plot_scale, descent_scale = (
            surface.parameterization.scale.lower(),
            problem.parameterization.scale.lower(),
        )
        reason = ", whose valley is too thin to see" * (
            is_too_thin and problem.parameterization.scale is CoefficientScale.RAW
        )
        caption = join_messages(
            f"Drawn {plot_scale}. Descent runs on {descent_scale} coefficients{reason}.",
            caption if other_terms else "",
        )
    elif is_too_thin:
        caption = join_messages("Centred, as the raw valley is too thin to see.", caption)
    elif (
        has_sigma
        and not (other_terms or surface.scale_slopes or kind is HeightKind.LIKELIHOOD)
        and (excess := surface.nll_at_minimum_minus_best_fit) >= MIN_VISIBLE_NLL
    ):
        effect = "lowers the minimum" if kind is HeightKind.NLL else "raises the maximum"
        caption = Message(
            hint=_DRAG_HINT, suffix=f"σ is held. Fitting it too {effect} by {format_number(excess)}."
        )
    if kind is HeightKind.LIKELIHOOD:
        caption = join_messages(_describe_relative_likelihood(snapshot, field), caption)
    if surface.subspace.rank < len(surface.coefficient_axis_indices):
        shape = "trough: the minimum" if kind is HeightKind.NLL else "crest: the maximum"
        caption = join_messages(f"A level {shape} is not unique.", caption)
    return join_messages(parameter_plots.format_nll_subsampling_note(snapshot), caption)


def _describe_relative_likelihood(snapshot: Snapshot, field: RadialHeightField) -> str:
    guess, surface = snapshot.guess, field.surface
    if snapshot.shows_best_fit_only:
        return "L is scaled to its maximum."
    # While γ is dragged on this map, the map has every row and the guess has only a sample.
    nll = (
        float(surface.compute_nll(surface.to_offsets_from_surface_origin(guess)))
        if guess.is_nll_approximate
        else guess.nll
    )
    ratio = format_likelihood_ratio(min(field.min_height - nll, 0))
    return f"Your guess has {ratio} of the highest L on this map."
