"""A State that sets every field of format 2 to a value other than its default."""

from dataclasses import replace

from core.estimators.fit.covariance import CovarianceKind, CovarianceOptions
from core.workspace.state import AxisLimits, LayoutOverride, Scene, State, TermSelection
from tests.samples import format_1


def build_state():
    state = format_1.build_state()
    limits = AxisLimits("x", "x", (0.5, 12.0), is_log=True), AxisLimits("y", "y", is_log=True)
    override = LayoutOverride(("plane", "qq", "density"), (48.5,), (40.0,), is_side_bar_folded=True)
    state = state.with_display(axis_limits={"plane": limits}, layout_overrides={"Geometry": override})
    table = state.source.data
    columns = (*table.columns[:-1], replace(table.columns[-1], is_hidden=True, missing_codes=(-999.0,)))
    source = replace(state.source, data=replace(table, columns=columns))
    # The first scene shows every cell of the table, so that saving omits none.
    first_scene = replace(state.scenes[0], state=replace(state.scenes[0].state, source=source))
    state = replace(
        state,
        covariance_options=CovarianceOptions(CovarianceKind.CLUSTER, 3, table.columns[0].name),
        term_selection=TermSelection(("x^2",), shows_inference=True),
        pins=(replace(state.pins[0], term_selection=TermSelection(("x",))), *state.pins[1:]),
    )
    generated_state = state.scenes[-1].state
    scale_model = replace(generated_state.model, scale_terms=generated_state.model.terms[:1])
    scale_scene = Scene(State(generated_state.source, scale_model), "Noise that varies")
    return replace(state, source=source, scenes=(first_scene, *state.scenes[1:], scale_scene))
