"""The derivation steps from the loss to the estimate."""

from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import partial

from core.model.design import SIGMA
from core.plot_data.dependence import find_dependence
from core.plot_data.derivation import DerivationValues, NormalEquations
from core.workspace.snapshot import Snapshot
from gui.plotting.highlight import HighlightTarget
from gui.style import theme
from gui.views.likelihood.derivation.boxes import Box, add_underset_label, build_square_root
from gui.views.likelihood.derivation.formula import (
    choose_equals_or_approx_sign,
    typeset_dynamic_number,
    typeset_fraction,
    typeset_matrix,
    typeset_static_number,
    typeset_tex,
)
from gui.views.likelihood.derivation.model_step import has_basis_functions
from gui.views.likelihood.derivation.singularity import build_dependence_equation, typeset_zero_eigenvalue
from gui.views.likelihood.derivation.step import DerivationStep, Equation, EquationSegment

# In ems: wide enough for −0.123, so that brackets do not move while a slider is dragged.
_VARIABLE_COLUMN_WIDTH = 3.0


class SolutionSteps:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, self._matrices = snapshot, NormalEquations.from_analysis(snapshot.analysis)
        self._row_count, self._term_count = snapshot.least_squares.n, len(snapshot.least_squares.terms)
        self._is_weighted = snapshot.least_squares.design.weights is not None
        self._has_scale_terms = snapshot.analysis.scale_fit is not None
        self._has_locks = not snapshot.state.locks.isdisjoint(snapshot.least_squares.terms)
        self._xt_tex = "X^T W " if self._is_weighted else "X^T "
        # The word joiner separates W from the next letter, so that the notation is applied to that letter.
        self._xt_text = "XᵀW\u2060" if self._is_weighted else "Xᵀ"

    def build_steps(self) -> list[DerivationStep]:
        if not self._snapshot.analysis.result.has_quadratic_nll:
            return [self._build_numerical_solution_step()]
        return [
            self._build_matrix_form_step(),
            self._build_gradient_step(),
            self._build_normal_equations_step(),
            self._build_closed_form_estimate_step(),
        ]

    def _build_matrix_form_step(self) -> DerivationStep:
        has_intercept = self._snapshot.least_squares.design.has_intercept
        sentence = (
            "Stack the observations. X has a column for each "
            f"term{', with ones for the intercept' * has_intercept}, so Xβ is every prediction at once, "
            f"and r is "
            "every residual."
        )
        sentence += " Row i of X is φ(xᵢ)." * has_basis_functions(self._snapshot.least_squares.design)
        sentence += " W has the weights on its diagonal." * self._is_weighted
        squared_norm = "= r^T W r = (y − Xβ)^T W(y − Xβ)" if self._is_weighted else "= r^T r = ‖y − Xβ‖^2"
        y = typeset_matrix([map(typeset_static_number, self._matrices.displayed_y_values)], self._row_count)
        x = typeset_matrix(
            [map(typeset_static_number, column) for column in self._matrices.displayed_x_columns],
            self._row_count,
            self._term_count,
        )
        return DerivationStep(
            "The same, with matrices",
            sentence,
            [
                [
                    typeset_tex("RSS"),
                    typeset_tex(squared_norm),
                    lambda values: typeset_tex(
                        f"{choose_equals_or_approx_sign(values)} #", typeset_dynamic_number(values.rss)
                    ),
                ],
                [
                    typeset_tex("r"),
                    typeset_tex(
                        "= # − #",
                        add_underset_label(y, typeset_tex("y")),
                        add_underset_label(x, typeset_tex("X")),
                    ),
                    lambda values: self._typeset_labeled_column_vector(
                        values.displayed_exact_guess_coefficients, "β"
                    ),
                    lambda values: typeset_tex(
                        "= #",
                        _typeset_dynamic_column_vector(
                            values.displayed_residuals, self._row_count
                        ).with_highlight_target(HighlightTarget.RESIDUALS),
                    ),
                ],
            ],
        )

    def _build_gradient_step(self) -> DerivationStep:
        product = f"{self._xt_tex}r"
        sentence = (
            "The gradient says how fast the RSS changes with each coefficient. At the lowest RSS "
            f"the gradient is 0. Press F to fit, and watch {self._xt_text}r go to zero."
        )
        sentence += " The entry of a locked coefficient need not get there." * self._has_locks
        equation: Equation = [
            typeset_tex("∇RSS"),
            typeset_tex(f"= −2{self._xt_tex}(y − Xβ)"),
            typeset_tex(f"= −2{product}"),
            lambda values: typeset_tex(
                f"{self._choose_sign(values)} −2#",
                self._typeset_labeled_column_vector(values.xt_residuals, product).with_highlight_target(
                    HighlightTarget.RESIDUALS
                ),
            ),
        ]
        return DerivationStep("The gradient", sentence, [equation])

    def _build_normal_equations_step(self) -> DerivationStep:
        xt = self._xt_tex
        typeset_entry = typeset_dynamic_number if self._has_scale_terms else typeset_static_number

        def typeset_gram_matrix(values: DerivationValues) -> Box:
            columns = [
                map(typeset_entry, column) for column in values.normal_equations.displayed_gram_entries
            ]
            gram = typeset_matrix(columns, self._term_count, self._term_count)
            return add_underset_label(gram, typeset_tex(f"{xt}X")).with_highlight_target(HighlightTarget.DATA)

        def typeset_right_side(values: DerivationValues) -> Box:
            column = typeset_matrix(
                [map(typeset_entry, values.normal_equations.displayed_xt_y_entries)], self._term_count
            )
            return typeset_tex(
                "= #" if values.is_least_squares_solution else "≠ #",
                add_underset_label(column, typeset_tex(f"{xt}y")).with_highlight_target(HighlightTarget.DATA),
            )

        sentence = (
            "Set the gradient to zero, and there is one linear equation for each coefficient. Below, your β "
            "is tried in them: the two sides agree only at the best "
        )
        sentence += "β for your γ." if self._has_scale_terms else "fit."
        numbers: Equation = [
            Box(0),
            self._freeze_unless_scale_varies(typeset_gram_matrix),
            lambda values: self._typeset_labeled_column_vector(
                values.displayed_exact_guess_coefficients, "β"
            ),
            lambda values: typeset_tex(
                f"{self._choose_sign(values)} #",
                self._typeset_labeled_column_vector(values.xt_x_beta, f"{xt}Xβ").with_highlight_target(
                    HighlightTarget.LINE
                ),
            ),
            typeset_right_side,
        ]
        symbols: Equation = [Box(0), typeset_tex(f"{xt}(y − Xβ̂) = 0"), typeset_tex(f"~⟺~ {xt}Xβ̂ = {xt}y")]
        return DerivationStep("The normal equations", sentence, [symbols, numbers])

    def _build_closed_form_estimate_step(self) -> DerivationStep:
        fit, state, xt = self._snapshot.least_squares, self._snapshot.state, self._xt_tex
        gram = f"{self._xt_text}X"
        if fit.dependent:
            cause = (
                "There are more terms than observations"
                if self._term_count > self._row_count
                else "A term is a linear combination of others"
            )
            sentence = (
                f"{cause}, so Xv = 0 for the v below. {gram} is singular: it has a zero eigenvalue, is not "
                "positive definite, and has no inverse. Adding v to β changes no prediction, so many β fit "
                "equally well. This one puts 0 for each term that adds nothing."
            )
            dependence = find_dependence(fit)
            eigenvalue = partial(typeset_zero_eigenvalue, dependence=dependence, gram_tex=f"{xt}X")
            equations = [
                build_dependence_equation(DerivationValues(self._snapshot.guess), dependence),
                [Box(0), self._freeze_unless_scale_varies(eigenvalue)],
                self._build_beta_hat_and_guess_equation("β̂", typeset_tex(f"~~solves~~{xt}Xβ̂ = {xt}y,;β̂")),
            ]
        else:
            name, acronym = ("weighted", "WLS") if self._is_weighted else ("ordinary", "OLS")
            sentence = (
                f"The columns of X are independent, so {gram} is positive definite: it has an inverse, and "
                f"the RSS has one minimum, the {name} least-squares estimate. Plumbline never inverts "
                f"{gram}, which would lose digits, but factorises X (QR)."
            )
            norm = "(Xv)^T W(Xv)" if self._is_weighted else "‖Xv‖^2"
            equations = [
                [Box(0), typeset_tex(f"v^T {xt}Xv = {norm} > 0"), typeset_tex("; for~~every~~v ≠ 0")],
                self._build_beta_hat_and_guess_equation(
                    f"β̂_{{{acronym}}}", typeset_tex(f"= ({xt}X)^{{−1}} {xt}y")
                ),
            ]
        if self._has_scale_terms:
            sentence += " This is the best β for your γ. No formula gives γ, so Fit searches for it."
        elif SIGMA not in state.locks:
            sigma = self._typeset_estimate_or_placeholder(fit.sigma_mle)
            equations.append(
                [
                    typeset_tex("σ̂"),
                    typeset_tex("= # = #", build_square_root(typeset_fraction("RSS(β̂)", "N")), sigma),
                ]
            )
        if fit.is_perfect and state.display.best_fit:
            sentence += " This fit is perfect: the RSS is 0, so no σ above 0 maximises the likelihood."
        return DerivationStep("The estimate", sentence + self._format_lock_and_hidden_fit_notes(), equations)

    def _build_numerical_solution_step(self) -> DerivationStep:
        sentence = (
            "Only a sum of squares has a gradient that is linear in β. With this loss no formula "
            "gives the best fit, and Plumbline searches for it."
        )
        formula = typeset_tex("= argmin_β~loss(β)")
        return DerivationStep(
            "There are no normal equations",
            sentence + self._format_lock_and_hidden_fit_notes(),
            [self._build_beta_hat_and_guess_equation("β̂", formula)],
        )

    def _build_beta_hat_and_guess_equation(self, symbol_tex: str, formula: Box) -> Equation:
        def typeset_estimate(values: DerivationValues) -> Box:
            fit = values.normal_equations.fit if self._has_scale_terms else self._snapshot.analysis.result
            entries = [
                self._typeset_estimate_or_placeholder(fit.exact_coefficients[j])
                for j in self._matrices.displayed_column_indices
            ]
            column = typeset_matrix([entries], self._term_count).with_highlight_target(HighlightTarget.BEST)
            return typeset_tex(f"{self._choose_sign(values)} #", column)

        def typeset_current_beta(values: DerivationValues) -> Box:
            return typeset_tex(
                "; your~~β = #",
                _typeset_dynamic_column_vector(
                    values.displayed_exact_guess_coefficients, self._term_count
                ).with_highlight_target(HighlightTarget.LINE),
            )

        return [
            typeset_tex(symbol_tex),
            formula,
            self._freeze_unless_scale_varies(typeset_estimate),
            typeset_current_beta,
        ]

    def _freeze_unless_scale_varies(self, typeset: Callable[[DerivationValues], Box]) -> EquationSegment:
        """Return the segment for a box that depends on the guess only through the weights that γ sets."""
        return typeset if self._has_scale_terms else typeset(DerivationValues(self._snapshot.guess))

    def _choose_sign(self, values: DerivationValues) -> str:
        return choose_equals_or_approx_sign(values) if self._has_scale_terms else "="

    def _typeset_estimate_or_placeholder(self, value: Fraction | float) -> Box:
        """Return a box for `value`, or a question mark while the best fit is hidden."""
        return (
            typeset_static_number(value, theme.current.best)
            if self._snapshot.state.display.best_fit
            else typeset_tex("?")
        ).with_highlight_target(HighlightTarget.BEST)

    def _format_lock_and_hidden_fit_notes(self) -> str:
        is_hidden = not self._snapshot.state.display.best_fit
        return (
            " It takes no account of locks." * self._has_locks + " Press H to reveal the answer." * is_hidden
        )

    def _typeset_labeled_column_vector(self, coefficients: Iterable[Fraction], name: str) -> Box:
        return add_underset_label(
            _typeset_dynamic_column_vector(coefficients, self._term_count), typeset_tex(name)
        )


def _typeset_dynamic_column_vector(values: Iterable[Fraction | float], row_count: int) -> Box:
    return typeset_matrix(
        [map(typeset_dynamic_number, values)], row_count, min_column_width=_VARIABLE_COLUMN_WIDTH
    )
