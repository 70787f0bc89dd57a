"""The first step of the derivation: the model, its basis functions and its noise."""

from collections.abc import Sequence
from fractions import Fraction

from core.estimators.fit.families.notation import NoiseDerivation, RowSymbols
from core.model.design import INTERCEPT, Design
from core.model.expression import ColumnReference
from core.plot_data.derivation import MAX_VISIBLE_ENTRIES, DerivationValues, list_first_two_and_last_indices
from core.workspace.snapshot import Snapshot
from gui.plotting.highlight import HighlightTarget
from gui.views.likelihood.derivation.boxes import Box, build_square_root, hstack_boxes
from gui.views.likelihood.derivation.formula import (
    typeset_column_name,
    typeset_dynamic_number,
    typeset_feature,
    typeset_tex,
    typeset_upright_text,
)
from gui.views.likelihood.derivation.step import DerivationStep, Equation

_MAX_BASIS_ENTRIES = 8


def has_basis_functions(design: Design) -> bool:
    """Return whether any column of X is other than the intercept's or a column of the table."""
    return any(
        feature.basis_functions
        or len(feature.powers) > 1
        or any(power != 1 or not isinstance(base, ColumnReference) for base, power in feature.powers)
        for feature in design.features
    )


def format_mean_tex(design: Design) -> str:
    return "β^T φ(x_i)" if has_basis_functions(design) else "β^T x_i"


def build_model_step(snapshot: Snapshot, symbols: RowSymbols, noise: NoiseDerivation) -> DerivationStep:
    design, has_basis = snapshot.least_squares.design, has_basis_functions(snapshot.least_squares.design)
    sentence = f"Each y is what the model predicts from its x, plus noise ε drawn from {noise.description}."
    is_iid = not (symbols.is_weighted or symbols.has_scale_terms)
    if is_iid:
        sentence += " The ε are i.i.d.: independent and identically distributed."
    else:
        sentence += " Here σ varies with x, through the terms z(x)." * symbols.has_scale_terms
        sentence += " An observation of greater weight w has less noise." * symbols.is_weighted
        sentence += " So the observations are independent but not identically distributed: not i.i.d."
    sentence += " The basis functions φ are nonlinear in x, but the model is still linear in β." * has_basis
    sentence += " This model has no intercept." * (not design.has_intercept)
    model: Equation = [
        typeset_tex("y_i"),
        typeset_tex(f"= {format_mean_tex(design)} + ε_i,"),
        typeset_tex(f"; ε_i ∼ {noise.distribution}~~#", typeset_upright_text("i.i.d." * is_iid)),
    ]
    if symbols.is_weighted:
        sigma = "σ(x_i)" if symbols.has_scale_terms else "σ"
        model.append(typeset_tex(f"; σ_i = {sigma}/#", build_square_root(typeset_tex("w_i"))))
    numbers: Equation = [
        typeset_column_name(design.response.name).with_highlight_target(HighlightTarget.DATA),
        lambda values: typeset_tex(
            "# + ε" + "," * (not symbols.has_scale_terms),
            _typeset_linear_combination(
                design, values.displayed_exact_guess_coefficients, HighlightTarget.LINE
            ),
        ),
    ]
    equations = [model, *[_build_basis_equation(design)] * has_basis, numbers]
    if symbols.has_scale_terms:
        equations.append([typeset_tex("log~σ(x)"), typeset_tex("= γ^T z(x)"), _typeset_scale_model])
    else:
        numbers.append(lambda values: typeset_tex("; σ = #", typeset_dynamic_number(values.guess.sigma)))
    return DerivationStep("The model", sentence, equations)


def _build_basis_equation(design: Design) -> Equation:
    features = design.features
    entries = [typeset_feature(feature) for feature in features[:_MAX_BASIS_ENTRIES]]
    if len(features) > _MAX_BASIS_ENTRIES:
        entries[-2:] = typeset_tex("⋯"), typeset_feature(features[-1])
    return [
        typeset_tex("φ(x)"),
        *(
            typeset_tex("= (" * (not j) + ("#,~" if j < len(entries) - 1 else "#)"), entry)
            for j, entry in enumerate(entries)
        ),
    ]


def _typeset_scale_model(values: DerivationValues) -> Box:
    scale = values.guess.varying_scale
    assert scale
    coefficients = scale.coefficients[list_first_two_and_last_indices(len(scale.coefficients))]
    return _typeset_linear_combination(scale.scale_design, coefficients.tolist(), HighlightTarget.NOISE)


def _typeset_linear_combination(
    design: Design, displayed_coefficients: Sequence[Fraction | float], target: HighlightTarget
) -> Box:
    term_boxes = [typeset_tex("=")]
    for j, value in zip(
        list_first_two_and_last_indices(len(design.terms)), displayed_coefficients, strict=True
    ):
        term_boxes += [typeset_tex("+ ⋯")] * (j >= MAX_VISIBLE_ENTRIES)
        term_boxes += [typeset_tex("#−" if value < 0 else "#+", Box(0))] * bool(j)
        term_boxes.append(
            typeset_dynamic_number(max(value, -value) if j else value).with_highlight_target(target)
        )
        if design.terms[j] != INTERCEPT:
            term_boxes += [typeset_tex("~"), typeset_feature(design.features[j])]
    return hstack_boxes(*term_boxes)
