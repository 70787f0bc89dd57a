"""The equations that show why XᵀX is singular: the dependent columns, and a zero eigenvalue."""

from collections.abc import Iterable

from core.plot_data.dependence import Dependence
from core.plot_data.derivation import DerivationValues, NormalEquations, list_first_two_and_last_indices
from gui.plotting.highlight import HighlightTarget
from gui.views.likelihood.derivation.boxes import Box, add_underset_label, build_bracketed_matrix
from gui.views.likelihood.derivation.formula import (
    MATRIX_SCALE,
    typeset_feature,
    typeset_matrix,
    typeset_static_number,
    typeset_tex,
    typeset_upright_text,
)
from gui.views.likelihood.derivation.step import Equation

_MAX_SHOWN_TERMS = 4


def build_dependence_equation(values: DerivationValues, dependence: Dependence) -> Equation:
    """Return the dependent column as a combination of the others."""
    features = values.guess.analysis.least_squares.design.features
    others = [(j, -value) for j, value in dependence.null_vector.items() if j != dependence.term_index]
    equation: Equation = [Box(0), typeset_tex("# =", typeset_feature(features[dependence.term_index]))]
    for position, (j, weight) in enumerate(others[:_MAX_SHOWN_TERMS]):
        sign = ("#−" if weight < 0 else "#+") if position else ("−#" if weight < 0 else "#")
        number = typeset_static_number(abs(weight))
        if features[j].powers or features[j].basis_functions:
            number = typeset_tex("#·#", number, typeset_feature(features[j]))
        equation.append(typeset_tex(f"{sign}#", Box(0), number))
    return (
        equation + [typeset_tex("+ ⋯")] * (len(others) > _MAX_SHOWN_TERMS) + [typeset_tex("0")] * (not others)
    )


def typeset_zero_eigenvalue(values: DerivationValues, dependence: Dependence, gram_tex: str) -> Box:
    """Return XᵀX v = 0·v, with the whole matrix, its block of the terms involved, or else its corners."""
    fit, null_vector = values.normal_equations.fit, dependence.null_vector
    term_count = len(fit.terms)
    is_truncated = len(null_vector) > _MAX_SHOWN_TERMS
    if is_truncated:
        indices = list_first_two_and_last_indices(term_count)
    else:
        indices = list(range(term_count) if term_count <= _MAX_SHOWN_TERMS else null_vector)

    def typeset_columns(columns: list[Iterable[Box]]) -> Box:
        if is_truncated:
            return typeset_matrix(columns, term_count, term_count if len(columns) > 1 else 1)
        return build_bracketed_matrix([list(column) for column in columns]).with_scale(MATRIX_SCALE)

    gram = typeset_columns(
        [
            map(typeset_static_number, column)
            for column in NormalEquations(fit, indices).displayed_gram_entries
        ]
    )
    vector = typeset_columns([[typeset_static_number(null_vector.get(j, 0)) for j in indices]])
    prefix = "block of " * (not is_truncated and len(indices) < term_count)
    return typeset_tex(
        "# # = 0·v",
        add_underset_label(
            gram, typeset_tex(f"#{gram_tex}", typeset_upright_text(prefix))
        ).with_highlight_target(HighlightTarget.DATA),
        add_underset_label(vector, typeset_tex("v")),
    )
