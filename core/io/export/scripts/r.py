"""Base R script generation: lm() with a formula where one can express the model, otherwise a matrix."""

from collections import Counter

import numpy as np

from core.estimators.fit.covariance import CovarianceKind
from core.estimators.methods.tuning import as_regularized
from core.io.export.scripts import dialect, r_routines
from core.io.export.scripts.dataset import ScriptDataset
from core.io.export.scripts.dialect import (
    ScriptGenerator,
    format_comma_separated_numbers,
    format_number_literal,
    join_paragraphs,
    wrap_sentences_as_hash_comment_lines,
)
from core.io.export.scripts.plan import ScriptPlan
from core.io.export.scripts.scale_plan import ROBUST_SCALE_ERRORS_COMMENT, SCALE_FIT_COMMENT, ScalePlan
from core.io.export.subject import ExportSubject
from core.model.basis import GaussianRbfBasis, SplineBasis
from core.model.expression import (
    ColumnReference,
    Expression,
    FunctionCall,
    evaluate_expression,
    iter_column_names,
)
from core.model.terms import GaussianRbf, Polynomial, Spline, Variable
from core.util.arrays import Progress, ignore_progress

# R parses a longer formula slowly, and eventually overflows its stack.
_MAX_FORMULA_TERMS = 200
_GAUSSIAN_RBF_SOURCE = """\
# Gaussian bumps at even steps, each with the step as its standard deviation.
gaussians <- function(x, size) {
  centres <- seq(min(x), max(x), length.out = size)
  exp(-0.5 * (outer(x, centres, "-") / (centres[2] - centres[1]))^2)
}"""


def generate_script_and_warning(
    subject: ExportSubject, data_filename: str, progress: Progress = ignore_progress
) -> tuple[str, str]:
    """Return the source of a script that reads `data_filename`, and a warning that may be empty."""
    plan = ScriptPlan.from_subject(subject, False, progress)
    return _RGenerator(plan, ScriptDataset(subject.design, has_identifier_names=True)).generate_source(
        data_filename
    ), plan.warning


class _RGenerator(ScriptGenerator):
    power_operator, function_prefix = "^", ""

    def format_string_literal(self, text: str) -> str:
        """Return `text` as an ASCII literal, valid in every locale. NUL, which R forbids, becomes U+FFFD."""
        characters = (
            "\\" * (c in '"\\') + c if " " <= c <= "~" else f"\\U{{{ord(c) or 0xFFFD:x}}}" for c in text
        )
        return f'"{"".join(characters)}"'

    def format_data_column_access(self, name: str) -> str:
        return f"data${name}"

    def format_basis_column_access(self, basis: str, index: int) -> str:
        return f"{basis}[, {index + 1}]"

    def generate_source(self, data_filename: str) -> str:
        basis_types = {type(family) for family in self.script_variables_by_basis}
        preamble = [
            self.build_header_comment("Run it in the directory of its data file. It needs only base R."),
            ["library(splines)"] * (SplineBasis in basis_types),
            self._generate_data_loading_code(data_filename),
            [_GAUSSIAN_RBF_SOURCE] * (GaussianRbfBasis in basis_types),
        ]
        if self._can_use_lm_formula():
            return join_paragraphs(
                [*preamble, self._generate_lm_formula_fit_code(), *self._generate_inference_code()]
            )
        return join_paragraphs(
            [
                *preamble,
                self._generate_design_matrix_code(),
                self._generate_fixed_coefficient_code(),
                *self._generate_fit_code(),
            ]
        )

    def _generate_data_loading_code(self, data_filename: str) -> list[str]:
        if not (text_columns := self.dataset.exported_text_column_names):
            return [
                f"data <- read.csv({self.format_string_literal(data_filename)}, row.names = 1, "
                f'colClasses = "numeric")'
            ]
        column_classes = (
            '"character"' if name in text_columns else '"numeric"'
            for name in ("", *self.dataset.file_column_names)
        )
        return [
            "data <- read.csv(",
            f'  {self.format_string_literal(data_filename)}, row.names = 1, encoding = "UTF-8", '
            f"na.strings = character(),",
            f"  colClasses = c({', '.join(column_classes)})",
            ")",
        ]

    def _can_use_lm_formula(self) -> bool:
        """Return whether lm() is guaranteed to build exactly the design's columns, in the same order."""
        plan, model = self.plan, self.design.model
        if len(model.terms) > _MAX_FORMULA_TERMS or plan.scale:
            return False
        variables = list(dict.fromkeys(variable for term in model.terms for variable in term))
        # R orders an interaction's factors by their first appearance in the formula.
        is_in_order = all(list(term) == sorted(term, key=variables.index) for term in model.terms)
        use_counts = Counter(
            name for variable in variables for name in iter_column_names(variable.expression)
        )
        use_counts.update(iter_column_names(model.weights) if model.weights else ())
        has_simple_categories = all(
            use_counts[name] == 1 and 1 < len(levels.names) == len(set(levels.names))
            for name, levels in self.design.indicator_bases_by_predictor.items()
        )
        is_ordinary_fit = plan.supports_inference and not (
            plan.fixed_coefficients or plan.omitted_terms or plan.is_rescaled
        )
        is_response_separate = not any(
            use_counts[name] and name in model.predictor_names for name in iter_column_names(model.outcome)
        )
        return is_ordinary_fit and has_simple_categories and is_response_separate and is_in_order

    def _generate_lm_formula_fit_code(self) -> list[str]:
        model, lines = self.design.model, []
        for name, levels in self.design.indicator_bases_by_predictor.items():
            column, order = (
                self.format_expression_as_code(ColumnReference(name)),
                (self.format_category_level_literal(name, levels.values[i]) for i in levels.order),
            )
            lines.append(f"{column} <- factor({column}, levels = c({', '.join(order)}))")
        terms = " + ".join(":".join(map(self._format_formula_variable, term)) for term in model.terms) or "1"
        weights = (
            f", weights = {self.format_expression_as_code(model.weights, is_unqualified=True)}"
            if model.weights
            else ""
        )
        formula = f"{self._format_formula_operand(model.outcome)} ~ {terms}{' - 1' * (not model.intercept)}"
        return [*lines, f"fit <- lm({formula}, data = data{weights})"]

    def _format_formula_operand(self, expression: Expression) -> str:
        """Return `expression` as formula code, wrapped in I() unless it is a name or a function call."""
        text = self.format_expression_as_code(expression, is_unqualified=True)
        is_atomic = isinstance(expression, ColumnReference) or (
            isinstance(expression, FunctionCall) and expression.function != "-"
        )
        return text if is_atomic else f"I({text})"

    def _format_formula_variable(self, variable: Variable) -> str:
        argument_code = self.format_expression_as_code(variable.expression, is_unqualified=True)
        match variable:
            case Polynomial(_, degree) if degree > 1:
                return f"poly({argument_code}, {degree}, raw = TRUE)"
            case Spline(argument, size, degree):
                return next(
                    self._format_spline_or_rbf_call(family, argument, argument_code)
                    for family, (_, base) in self.script_variables_by_basis.items()
                    if isinstance(family, SplineBasis)
                    and (base, family.degree, len(family.knots)) == (argument, degree, size + degree + 2)
                )
            case GaussianRbf(_, size):
                return f"gaussians({argument_code}, {size})"
        return self._format_formula_operand(variable.expression)

    def _format_spline_or_rbf_call(
        self, family: SplineBasis | GaussianRbfBasis, argument: Expression, x: str
    ) -> str:
        if isinstance(family, GaussianRbfBasis):
            return f"gaussians({x}, {len(family.centers)})"
        knots, degree = family.knots[family.degree : -family.degree], family.degree
        default_knots = np.quantile(
            evaluate_expression(
                argument, {name: column.values for name, column in self.design.columns.items()}
            ),
            np.linspace(0, 1, len(knots)),
        )
        degree_argument = f", degree = {degree}" * (degree != 3)
        # Omitted rows or ties may have moved the knots from R's default quantiles.
        if np.array_equal(knots, default_knots):
            return f"bs({x}, df = {len(knots) + degree - 2}{degree_argument})"
        interior_knots, boundary_knots = (
            format_comma_separated_numbers(knots[1:-1]),
            format_comma_separated_numbers(knots[[0, -1]]),
        )
        return f"bs({x}, knots = c({interior_knots}), Boundary.knots = c({boundary_knots}){degree_argument})"

    def _generate_design_matrix_code(self) -> list[str]:
        model, indices = (
            self.design.model,
            sorted([*self.plan.free_indices[self.plan.has_shrinkage :], *self.plan.fixed_coefficients]),
        )
        return [
            *(
                f"{name} <- "
                + self._format_spline_or_rbf_call(family, argument, self.format_expression_as_code(argument))
                for family, (name, argument) in self.script_variables_by_basis.items()
            ),
            f"y <- {self.format_expression_as_code(model.outcome)}",
            *([f"w <- {self.format_expression_as_code(model.weights)}"] if model.weights else []),
            *self.build_omitted_terms_comment(),
            "X <- data.frame(row.names = rownames(data))",
            *(
                f"X[[{self.format_term_name_literal(j)}]] <- {self.format_design_column_code(j)}"
                for j in indices
            ),
            "X <- data.matrix(X)",
        ]

    def _generate_fixed_coefficient_code(self) -> list[str]:
        if not self.plan.fixed_coefficients:
            return []
        name = "guess" if self.subject.is_guess else "held"
        lines = [
            *wrap_sentences_as_hash_comment_lines(
                "These coefficients are given, so their part is taken out of y."
            ),
            f"{name} <- numeric()",
            *(
                f"{name}[{self.format_term_name_literal(j)}] <- {format_number_literal(value)}"
                for j, value in self.plan.fixed_coefficients.items()
            ),
            f"print(cbind({name}))",
            f"y <- y - drop(X[, names({name}), drop = FALSE] %*% {name})",
        ]
        return lines + [f"X <- X[, !colnames(X) %in% names({name}), drop = FALSE]"] * bool(
            self.plan.free_indices
        )

    def _generate_fit_code(self) -> list[list[str]]:
        plan = self.plan
        scale_code = self._generate_scale_fit_code(plan.scale) if plan.scale else []
        if scale_code and not plan.free_indices:
            return scale_code
        if not plan.free_indices:
            return [
                [
                    f"rss <- sum({'w * ' * self.is_weighted}y^2)",
                    'cat("RSS:", format(rss, digits = 10), "\\n")',
                ]
            ]
        if plan.has_shrinkage:
            return self._generate_shrinkage_fit_code()
        if plan.noise_distribution.is_gaussian:
            fit = f"fit <- lm(y ~ X - 1{', weights = w' * self.is_weighted})"
            steps = [[fit, "estimates <- setNames(coef(fit), colnames(X))"]]
        else:
            steps = self._generate_robust_fit_code()
        steps[-1] += ["estimates <- drop(to_raw %*% estimates)"] * plan.is_rescaled
        final_lines = (
            self._generate_inference_code() if plan.supports_inference else [["print(cbind(estimates))"]]
        )
        return [self._generate_orthonormalization_code(), *scale_code, *steps, *final_lines]

    def _generate_scale_fit_code(self, scale: ScalePlan) -> list[list[str]]:
        """Return the code that estimates γ and replaces `w` by 1/σᵢ²."""
        offset = f"offset <- {self.format_scale_offset_code(scale)}"
        divisor = " / sqrt(w)" * bool(self.design.model.weights)
        if not scale.start_values:
            log_likelihood = f"sum(dnorm(y, 0, exp(offset){divisor}, log = TRUE))"
            return [[offset, f'cat("Log-likelihood:", format({log_likelihood}, digits = 10), "\\n")']]
        setup = [
            *wrap_sentences_as_hash_comment_lines(SCALE_FIT_COMMENT),
            "Z <- data.frame(row.names = rownames(data))",
            *(
                f"Z[[{self.format_string_literal(scale.design.terms[j])}]] <- "
                f"{self.format_feature_code(scale.design.features[j], {})}"
                for j in scale.start_values
            ),
            "Z <- data.matrix(Z)",
            offset,
            f"gamma <- c({format_comma_separated_numbers(scale.start_values.values())})",
        ]
        residuals = "qr.resid(qr(X / sigma, tol = 0), y / sigma)" if self.plan.free_indices else "y / sigma"
        fit = r_routines.SCALE_FIT.format(weight_divisor=divisor, standardized_residuals=residuals)
        if self.plan.no_errors_reason:
            return [setup, [fit], ["print(cbind(estimates))"]]
        if self.subject.state.covariance_options.kind is CovarianceKind.CLASSICAL:
            errors = ["errors <- sqrt(diag(chol2inv(qr.R(scale_parts))) / 2)"]
        else:
            errors = [
                *wrap_sentences_as_hash_comment_lines(ROBUST_SCALE_ERRORS_COMMENT),
                "fit <- lm((current$u^2 - 1) / 2 ~ Z - 1, tol = 0)",
                *self._generate_sandwich_code(""),
            ]
        return [setup, [fit], [*errors, "print(cbind(estimate = estimates, std.error = errors))"]]

    def _generate_orthonormalization_code(self) -> list[str]:
        if not self.plan.is_rescaled:
            return []
        lines = [
            *wrap_sentences_as_hash_comment_lines(dialect.CENTERING_COMMENT),
            "to_raw <- diag(ncol(X))",
            "dimnames(to_raw) <- list(colnames(X), colnames(X))",
        ]
        for j, expansion in self.plan.expansions.items():
            rows, weights = (
                ", ".join(map(self.format_term_name_literal, expansion)),
                format_comma_separated_numbers(map(float, expansion.values())),
            )
            lines.append(f"to_raw[c({rows}), {self.format_term_name_literal(j)}] <- c({weights})")
        return [
            *lines,
            "parts <- qr(X, tol = 0)",
            "X[] <- qr.Q(parts)",
            "to_raw <- to_raw %*% solve(qr.R(parts), tol = 0)",
        ]

    def _generate_inference_code(self) -> list[list[str]]:
        errors, has_formula = self.subject.state.covariance_options, self._can_use_lm_formula()
        estimates = ["estimates <- coef(fit)"] * has_formula
        if self.plan.no_errors_reason:
            return [
                [
                    *wrap_sentences_as_hash_comment_lines(self.plan.no_errors_reason),
                    *estimates,
                    "print(cbind(estimates))",
                ]
            ]
        caveats = wrap_sentences_as_hash_comment_lines(*self.plan.standard_error_caveats)
        df = "cluster_count - 1" if errors.kind is CovarianceKind.CLUSTER else "fit$df.residual"
        table = [*caveats, f"df <- {df}", r_routines.COEFFICIENT_TABLE]
        if errors.kind is CovarianceKind.CLASSICAL and has_formula:
            return [[*caveats, "print(summary(fit))", "print(confint(fit))"]]
        back_transform = "to_raw %*% " * self.plan.is_rescaled
        if errors.kind is CovarianceKind.CLASSICAL and not (back_transform or self.plan.scale):
            return [["errors <- sqrt(diag(vcov(fit)))", *table]]
        return [self._generate_sandwich_code(back_transform), [*estimates, *table]]

    def _generate_sandwich_code(self, back_transform: str) -> list[str]:
        """Return the code that computes `errors` from `fit`."""
        errors = self.subject.state.covariance_options
        bread = f"bread <- {back_transform}backsolve(qr.R(fit$qr), diag(fit$rank))"
        meat = {
            # With σ(x), the weights are 1/σᵢ², so no scale remains to be estimated.
            CovarianceKind.CLASSICAL: "meat <- diag(fit$rank)" + " * sigma(fit)^2" * (not self.plan.scale),
            CovarianceKind.HC1: r_routines.HC1,
            CovarianceKind.HC3: r_routines.HC3,
            CovarianceKind.CLUSTER: r_routines.CLUSTER.format(clusters=self.cluster_column_access_code),
            CovarianceKind.NEWEY_WEST: r_routines.NEWEY_WEST.format(
                lag=errors.compute_newey_west_lag(self.design.row_count)
            ),
        }[errors.kind]
        return [meat, bread, "errors <- sqrt(rowSums((bread %*% meat) * bread))"]

    def _generate_robust_fit_code(self) -> list[list[str]]:
        weighting = ["X <- X * sqrt(w)", "y <- y * sqrt(w)"] * self.is_weighted
        vector = f"c({format_comma_separated_numbers(self.plan.free_estimates_in_centered_basis)})"
        optimum = self.build_optimum_for_solver_start(
            f"drop(qr.R(parts) %*% {vector})" if self.plan.is_rescaled else vector
        )
        return [weighting, *self.plan.noise_distribution.generate_r_fit_code(self.context, optimum)]

    def _generate_shrinkage_fit_code(self) -> list[list[str]]:
        regularized = as_regularized(self.subject.result)
        assert regularized
        weight_factor = " * sqrt(w)" * self.is_weighted
        average = "function(x) weighted.mean(x, w)" if self.is_weighted else "mean"
        mean_y = "weighted.mean(y, w)" if self.is_weighted else "mean(y)"
        if len(self.plan.free_indices) == 1:
            return [[f'estimates <- c("(Intercept)" = {mean_y})', "print(cbind(estimates))"]]
        standardizing = [
            *wrap_sentences_as_hash_comment_lines(dialect.STANDARDIZING_COMMENT),
            f"means <- apply(X, 2, {average})",
            f"spreads <- sqrt(apply(sweep(X, 2, means)^2, 2, {average}))",
            f"Z <- scale(X, means, spreads){weight_factor}",
            f"target <- (y - {mean_y}){weight_factor}" if weight_factor else f"target <- y - {mean_y}",
        ]
        slopes = regularized.method.path_estimator.generate_r_slopes_code(
            self.context, regularized.problem, regularized.method.hyperparameter or 0.0
        )
        final_lines = [
            "slopes <- setNames(slopes / spreads, colnames(X))",
            f'estimates <- c("(Intercept)" = {mean_y} - sum(means * slopes), slopes)',
            "print(cbind(estimates))",
        ]
        return [standardizing, slopes, final_lines]
