"""The derivation steps from the model to its loss, for each noise distribution."""

from core.estimators.fit.families.notation import RowSymbols
from core.model.design import SIGMA
from core.plot_data.derivation import DerivationValues
from core.util.text import format_count_with_noun
from core.workspace.snapshot import Snapshot
from gui.plotting.highlight import HighlightTarget
from gui.views.likelihood.derivation.boxes import Box, add_parentheses
from gui.views.likelihood.derivation.formula import (
    choose_equals_or_approx_sign,
    typeset_dynamic_number,
    typeset_exp_of_log_value,
    typeset_formula,
    typeset_fraction,
    typeset_squared_number,
    typeset_static_number,
    typeset_sum_or_product_sign,
    typeset_terms_with_ellipsis,
    typeset_tex,
)
from gui.views.likelihood.derivation.model_step import build_model_step, format_mean_tex
from gui.views.likelihood.derivation.step import DerivationStep, Equation


class LikelihoodSteps:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, self._row_count = snapshot, snapshot.least_squares.n
        self._is_weighted = snapshot.least_squares.design.model.weights is not None
        self._has_scale_terms = snapshot.analysis.scale_fit is not None
        self._is_gaussian = snapshot.analysis.noise_distribution.is_gaussian
        self._has_unit_sigma = (
            SIGMA in snapshot.state.locks and snapshot.guess.sigma == 1 and not self._has_scale_terms
        )
        self._symbols = RowSymbols(self._is_weighted, self._has_unit_sigma, self._has_scale_terms)
        self._derivation = snapshot.analysis.noise_distribution.build_derivation_formulas(self._symbols)

    def build_steps(self) -> list[DerivationStep]:
        loss = self._build_rss_step() if self._is_gaussian else self._build_non_gaussian_loss_step()
        return [
            build_model_step(self._snapshot, self._symbols, self._derivation),
            self._build_likelihood_product_step(),
            self._build_log_likelihood_step(),
            self._build_nll_step(),
            loss,
        ]

    def _build_likelihood_product_step(self) -> DerivationStep:
        scale = "γ" if self._has_scale_terms else "σ"
        sentence = (
            "An observation with residual r has density p, its stem in the 3D picture. Observations are "
            f"independent, so their densities multiply. The best θ = (β, {scale}) "
            "makes this product largest: it is the argmax."
        )
        sentence += " The constant c makes each density's area 1." * self._derivation.has_normalizing_constant
        equation: Equation = [
            typeset_tex("L(θ)"),
            typeset_tex("= #p(y_i | x_i,θ)", typeset_sum_or_product_sign("∏")),
            typeset_tex("= # #", typeset_sum_or_product_sign("∏"), typeset_formula(self._derivation.density)),
            lambda values: typeset_tex(
                f"= # {choose_equals_or_approx_sign(values)} #",
                typeset_terms_with_ellipsis(
                    map(typeset_exp_of_log_value, values.displayed_row_log_densities), "×", self._row_count
                ).with_highlight_target(HighlightTarget.DENSITY),
                typeset_exp_of_log_value(-values.guess.nll),
            ),
        ]
        estimate: Equation = [typeset_tex("θ̂"), typeset_tex("= argmax_θ~L(θ)")]
        return DerivationStep("The likelihood is a product", sentence, [equation, estimate])

    def _build_log_likelihood_step(self) -> DerivationStep:
        def typeset_log_density_sum(values: DerivationValues) -> Box:
            logs = [
                typeset_tex("(#)", typeset_dynamic_number(value))
                for value in values.displayed_row_log_densities
            ]
            terms = typeset_terms_with_ellipsis(logs, "+", self._row_count).with_highlight_target(
                HighlightTarget.DENSITY
            )
            return typeset_tex(
                f"= # {choose_equals_or_approx_sign(values)} #",
                terms,
                typeset_dynamic_number(-values.guess.nll),
            )

        sentence = (
            f"A product over {format_count_with_noun(self._row_count, 'observation')} is awkward to work "
            f"with. "
            f"Its logarithm is a "
            "sum, and is largest at the very same θ."
        )
        peak = typeset_formula(self._derivation.log_peak_density)
        row_loss = typeset_formula(self._derivation.row_loss)
        equation: Equation = [
            typeset_tex("log~L"),
            typeset_tex("= #~log~p(y_i | x_i,θ)", typeset_sum_or_product_sign("∑")),
            typeset_tex(
                "= # #",
                typeset_sum_or_product_sign("∑"),
                add_parentheses(typeset_tex("# − #", peak, row_loss)),
            ),
            typeset_log_density_sum,
        ]
        return DerivationStep("Logs turn it into a sum", sentence, [equation])

    def _build_nll_step(self) -> DerivationStep:
        sum_operator = typeset_sum_or_product_sign("∑")
        weights = [typeset_tex("#− # #~log~w_i", Box(0), typeset_fraction("1", "2"), sum_operator)] * (
            self._is_weighted and not self._has_scale_terms
        )
        equation: Equation = [
            typeset_tex("NLL"),
            typeset_tex("= −log~L = #", typeset_formula(self._derivation.nll_constant)),
            *weights,
            typeset_formula(self._derivation.nll_misfit),
            *[self.typeset_numeric_gaussian_nll] * (self._is_gaussian and not self._has_scale_terms),
            lambda values: typeset_tex(
                f"{choose_equals_or_approx_sign(values)} # + # = #",
                typeset_dynamic_number(values.nll_constant_term),
                typeset_dynamic_number(values.nll_minus_constant_term),
                typeset_dynamic_number(values.guess.nll),
            ),
        ]
        sentence = "Change the sign, and the argmax of L is the argmin of the NLL. Every residual adds to it."
        if self._snapshot.analysis.log_likelihood is None and self._snapshot.state.display.best_fit:
            sentence += " Here the best fit is so close that the NLL falls without limit as σ shrinks."
        return DerivationStep("The negative log-likelihood", sentence, [equation])

    def typeset_numeric_gaussian_nll(self, values: DerivationValues) -> Box:
        half_n, rss = (
            typeset_fraction(typeset_static_number(self._row_count), "2"),
            typeset_dynamic_number(values.rss).with_highlight_target(HighlightTarget.SQUARES),
        )
        weights = Box(0)
        if self._is_weighted:
            weights = typeset_tex(
                "#−#" if values.half_log_weight_sum >= 0 else "#+#",
                Box(0),
                typeset_static_number(abs(values.half_log_weight_sum)),
            )
        if self._has_unit_sigma:
            return typeset_tex("= #~log(2π) # + #", half_n, weights, typeset_fraction(rss, "2"))
        variance = typeset_squared_number(values.guess.sigma).with_highlight_target(HighlightTarget.NOISE)
        return typeset_tex(
            "= #~log(2π·#) # + #",
            half_n,
            variance,
            weights,
            typeset_fraction(rss, typeset_tex("2·#", variance)),
        )

    def _build_rss_step(self) -> DerivationStep:
        def typeset_squared_residual_sum(values: DerivationValues) -> Box:
            terms = [typeset_squared_number(value, value < 0) for value in values.displayed_residuals]
            if self._is_weighted or self._has_scale_terms:
                typeset_weight = typeset_dynamic_number if self._has_scale_terms else typeset_static_number
                terms = [
                    typeset_tex("#·#", typeset_weight(w), term)
                    for w, term in zip(values.displayed_weights, terms, strict=True)
                ]
            return typeset_tex(
                f"= # {choose_equals_or_approx_sign(values)} #",
                typeset_terms_with_ellipsis(terms, "+", self._row_count).with_highlight_target(
                    HighlightTarget.SQUARES
                ),
                typeset_dynamic_number(values.rss),
            )

        sentence = (
            "In the NLL, only the residual sum of squares depends on β. So whatever σ is, the "
            "best β has the smallest RSS: least squares is maximum likelihood."
        )
        sum_operator, mean = (
            typeset_sum_or_product_sign("∑"),
            format_mean_tex(self._snapshot.least_squares.design),
        )
        weight = "W_{ii}" if self._has_scale_terms else "w_i" * self._is_weighted
        expanded_sum = typeset_tex(f"= #{weight}(y_i − {mean})^2", sum_operator)
        result: Equation = [typeset_tex("NLL"), typeset_tex("= const + #", typeset_fraction("RSS", "2σ^2"))]
        if self._has_unit_sigma:
            sentence = (
                "With σ fixed at 1, only the squared length of r = y − Xβ is left to change. The best β "
                "makes that vector shortest: least squares is maximum likelihood."
            )
            norm = typeset_tex("r^T W r" if self._is_weighted else "‖r‖^2").with_highlight_target(
                HighlightTarget.SQUARES
            )
            result = [typeset_tex("NLL"), typeset_tex("= const + #", typeset_fraction(norm, "2"))]
        equation: Equation = [
            typeset_tex("RSS"),
            typeset_tex(f"= #{weight} r_i^2", sum_operator),
            expanded_sum,
            typeset_squared_residual_sum,
        ]
        if self._has_scale_terms:
            sentence = (
                "Given γ, only this weighted sum of squares depends on β: the best β is weighted least "
                "squares. A noisy observation counts for less. Here σ is the geometric mean of σ(x)."
            )
            weight_definition = typeset_fraction("σ^2", f"{self._symbols.sigma_symbol}^2")
            result.append(typeset_tex(",; W_{ii} = #", weight_definition))
        result.append(typeset_tex(",; β̂ = argmin_β~RSS"))
        return DerivationStep("Only the squares depend on β", sentence, [equation, result])

    def _build_non_gaussian_loss_step(self) -> DerivationStep:
        def typeset_total_loss(values: DerivationValues) -> Box:
            return typeset_tex(
                f"{choose_equals_or_approx_sign(values)} #", typeset_dynamic_number(values.displayed_loss_sum)
            )

        equation: Equation = [
            typeset_tex("loss"),
            typeset_formula(self._derivation.total_loss),
            typeset_total_loss,
        ]
        return DerivationStep("Another noise, another loss", self._derivation.total_loss_sentence, [equation])
