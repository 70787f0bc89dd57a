"""Python script generation: statsmodels for least squares, and scikit-learn for other estimators.

The script builds X column by column. A formula would evaluate user-supplied names, and would encode some
interactions differently from R and Plumbline.
"""

import re

from core.estimators.fit.covariance import CovarianceKind
from core.estimators.methods.tuning import as_regularized
from core.io.export.scripts import dialect, python_routines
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
from core.model.basis import SplineBasis
from core.util.arrays import Progress, ignore_progress

# Import statements, keyed by the code fragment that requires them.
_IMPORTS = {
    "np.": "import numpy as np",
    "pd.": "import pandas as pd",
    "sm.": "import statsmodels.api as sm",
    "stats.": "from scipy import stats",
    "BSpline(": "from scipy.interpolate import BSpline",
    "PLSRegression(": "from sklearn.cross_decomposition import PLSRegression",
    "LassoLars(": "from sklearn.linear_model import LassoLars",
    "QuantileRegressor(": "from sklearn.linear_model import QuantileRegressor",
    "Ridge(": "from sklearn.linear_model import Ridge",
}


def generate_script_and_warning(
    subject: ExportSubject, data_filename: str, progress: Progress = ignore_progress
) -> tuple[str, str]:
    """Return the source of a script that reads `data_filename`, and a warning that may be empty."""
    plan = ScriptPlan.from_subject(subject, True, progress)
    return _PythonGenerator(plan, ScriptDataset(subject.design, has_identifier_names=False)).generate_source(
        data_filename
    ), plan.warning


class _PythonGenerator(ScriptGenerator):
    power_operator, function_prefix = " ** ", "np."

    def format_string_literal(self, text: str) -> str:
        return '"' + "".join('\\"' if char == '"' else repr(char)[1:-1] for char in text) + '"'

    def format_data_column_access(self, name: str) -> str:
        return f"data[{self.format_string_literal(name)}]"

    def format_basis_column_access(self, basis: str, index: int) -> str:
        return f"{basis}[:, {index}]"

    def generate_source(self, data_filename: str) -> str:
        body = [
            self._generate_data_loading_code(data_filename),
            *self._generate_spline_and_rbf_code(),
            self._generate_design_matrix_code(),
            self._generate_fixed_coefficient_code(),
            *self._generate_fit_code(),
        ]
        code = re.sub(r'"(?:\\.|[^"\\])*"|#.*', "", join_paragraphs(body))
        imports = [
            line for fragment, line in _IMPORTS.items() if re.search(rf"\b{re.escape(fragment)}", code)
        ]
        header = self.build_header_comment("Keep it beside its data file.")
        return join_paragraphs([header, ["from pathlib import Path"], imports, *body])

    def _generate_data_loading_code(self, data_filename: str) -> list[str]:
        path, text_columns = (
            f"Path(__file__).with_name({self.format_string_literal(data_filename)})",
            self.dataset.exported_text_column_names,
        )
        if not self.design.indicator_bases_by_column:
            return [f"data = pd.read_csv({path}, index_col=0, dtype=float)"]
        # Levels are matched exactly. Older pandas may misparse the last digit, and would read NA as missing.
        dtypes = (
            f"{self.format_string_literal(n)}: {'str' if n in text_columns else 'float'}"
            for n in self.dataset.file_column_names
        )
        return [
            f"data = pd.read_csv({path}, index_col=0, dtype=str, keep_default_na=False)",
            f"data = data.astype({{{', '.join(dtypes)}}})" if text_columns else "data = data.astype(float)",
        ]

    def _generate_spline_and_rbf_code(self) -> list[list[str]]:
        paragraphs = []
        for family, (name, argument) in self.script_variables_by_basis.items():
            x = f"x = np.asarray({self.format_expression_as_code(argument)})"
            if isinstance(family, SplineBasis):
                degree, knots = family.degree, family.knots
                knot_literals = format_comma_separated_numbers(knots[degree:-degree])
                lines = [
                    *wrap_sentences_as_hash_comment_lines(
                        "B-splines with knots at quantiles, less the first, as R's bs() has them."
                    ),
                    x,
                    f'knots = np.pad([{knot_literals}], {degree}, mode="edge")',
                    f"{name} = BSpline(knots, np.eye({len(knots) - degree - 1}), {degree})(x)[:, 1:]",
                ]
            else:
                lines = [
                    *wrap_sentences_as_hash_comment_lines(
                        "Gaussian bumps at even steps, each with the step as its standard deviation."
                    ),
                    x,
                    f"centres, step = np.linspace(x.min(), x.max(), {len(family.centers)}, retstep=True)",
                    f"{name} = np.exp(-0.5 * ((x[:, None] - centres) / step) ** 2)",
                ]
            paragraphs.append(lines)
        return paragraphs

    def _generate_design_matrix_code(self) -> list[str]:
        model, indices = (
            self.design.model,
            sorted([*self.plan.free_indices[self.plan.has_shrinkage :], *self.plan.fixed_coefficients]),
        )
        return [
            f"y = {self.format_expression_as_code(model.outcome)}",
            *([f"w = {self.format_expression_as_code(model.weights)}"] if model.weights else []),
            *self.build_omitted_terms_comment(),
            "X = pd.DataFrame({",
            *(
                f"    {self.format_term_name_literal(j)}: {self.format_design_column_code(j)},"
                for j in indices
            ),
            "}, index=data.index).astype(float)",
        ]

    def _generate_fixed_coefficient_code(self) -> list[str]:
        if not self.plan.fixed_coefficients:
            return []
        name = "guess" if self.subject.is_guess else "held"
        lines = [
            *wrap_sentences_as_hash_comment_lines(
                "These coefficients are given, so their part is taken out of y."
            ),
            f"{name} = pd.Series({{",
            *(
                f"    {self.format_term_name_literal(j)}: {format_number_literal(value)},"
                for j, value in self.plan.fixed_coefficients.items()
            ),
            "}, dtype=float)",
            f'print("{name.title()}:", {name}.to_string(), sep="\\n")',
            f"y = y - X[{name}.index] @ {name}",
        ]
        return lines + [f"X = X.drop(columns={name}.index)"] * bool(self.plan.free_indices)

    def _generate_fit_code(self) -> list[list[str]]:
        plan = self.plan
        if plan.scale:
            mean_code = [self._generate_ols_fit_and_summary_code()] if plan.free_indices else []
            return [
                self._generate_orthonormalization_code(),
                *self._generate_scale_fit_code(plan.scale),
                *mean_code,
            ]
        if not plan.free_indices:
            return [[f"rss = ({'w * ' * self.is_weighted}y**2).sum()", 'print("RSS:", rss)']]
        if plan.has_shrinkage:
            return self._generate_shrinkage_fit_code()
        if plan.supports_inference:
            return [self._generate_orthonormalization_code(), self._generate_ols_fit_and_summary_code()]
        if plan.noise_distribution.is_gaussian:
            steps = [[f"estimates = {self._format_ols_or_wls_call()}.fit().params"]]
        else:
            steps = self._generate_robust_fit_code()
        final_lines = ["estimates = to_raw @ estimates"] * plan.is_rescaled + ["print(estimates.to_string())"]
        return [self._generate_orthonormalization_code(), *steps, final_lines]

    def _generate_orthonormalization_code(self) -> list[str]:
        if not self.plan.is_rescaled:
            return []
        lines = [
            *wrap_sentences_as_hash_comment_lines(dialect.CENTERING_COMMENT),
            "to_raw = pd.DataFrame(np.eye(X.shape[1]), X.columns, X.columns)",
        ]
        for j, expansion in self.plan.expansions.items():
            rows, weights = (
                ", ".join(map(self.format_term_name_literal, expansion)),
                ", ".join(repr(float(w)) for w in expansion.values()),
            )
            lines.append(f"to_raw.loc[[{rows}], {self.format_term_name_literal(j)}] = [{weights}]")
        return [
            *lines,
            "Q, R = np.linalg.qr(X)",
            "X = pd.DataFrame(Q, X.index, X.columns)",
            "to_raw[:] = to_raw.to_numpy() @ np.linalg.inv(R)",
        ]

    def _format_ols_or_wls_call(self) -> str:
        # Otherwise statsmodels would treat a full set of indicators as an intercept, and centre R².
        constant = ", hasconst=False" * (not self.design.has_intercept)
        return f"sm.WLS(y, X, weights=w{constant})" if self.is_weighted else f"sm.OLS(y, X{constant})"

    def _generate_scale_fit_code(self, scale: ScalePlan) -> list[list[str]]:
        """Return the code that estimates γ and replaces `w` by 1/σᵢ²."""
        offset = f"offset = {self.format_scale_offset_code(scale)}"
        divisor = " / np.sqrt(w)" * bool(self.design.model.weights)
        if not scale.start_values:
            log_likelihood = f"stats.norm.logpdf(y, 0, np.exp(offset){divisor}).sum()"
            return [[offset, f'print("Log-likelihood:", {log_likelihood})']]
        columns = (
            f"    {self.format_string_literal(scale.design.terms[j])}: "
            f"{self.format_feature_code(scale.design.features[j], {})},"
            for j in scale.start_values
        )
        setup = [
            *wrap_sentences_as_hash_comment_lines(SCALE_FIT_COMMENT),
            *("Z = pd.DataFrame({", *columns, "}, index=data.index).astype(float)"),
            offset,
            f"gamma = np.array([{format_comma_separated_numbers(scale.start_values.values())}], dtype=float)",
        ]
        residuals = "sm.WLS(y, X, weights=1 / sigma**2).fit().resid" if self.plan.free_indices else "y"
        fit = python_routines.SCALE_FIT.format(
            weight_divisor=divisor, standardized_residuals=f"{residuals} / sigma"
        )
        if self.plan.no_errors_reason:
            table = ['print("log(sigma):", pd.Series(gamma, Z.columns).to_string(), sep="\\n")']
        elif self.subject.state.covariance_options.kind is CovarianceKind.CLASSICAL:
            table = [python_routines.SCALE_TABLE.format(covariance="np.eye(len(gamma)) / 2")]
        else:
            table = [
                *wrap_sentences_as_hash_comment_lines(ROBUST_SCALE_ERRORS_COMMENT),
                f"scores = sm.OLS((u**2 - 1) / 2, Qz).fit({self._format_covariance_arguments()})",
                python_routines.SCALE_TABLE.format(covariance="scores.cov_params()"),
            ]
        return [setup, [fit], table]

    def _format_covariance_arguments(self) -> str:
        errors = self.subject.state.covariance_options
        lags = (
            f'{{"maxlags": {errors.compute_newey_west_lag(self.design.row_count)}, "use_correction": False}}'
        )
        groups = f'{{"groups": {self.cluster_column_access_code}.astype(int)}}'
        return {
            # The weights are then 1/σᵢ², so no scale remains to be estimated.
            CovarianceKind.CLASSICAL: 'cov_type="fixed scale", use_t=True' * bool(self.plan.scale),
            CovarianceKind.HC1: 'cov_type="HC1", use_t=True',
            CovarianceKind.HC3: 'cov_type="HC3", use_t=True',
            CovarianceKind.NEWEY_WEST: f'cov_type="HAC", cov_kwds={lags}, use_t=True',
            CovarianceKind.CLUSTER: f'cov_type="cluster", cov_kwds={groups}, use_t=True',
        }[errors.kind]

    def _generate_ols_fit_and_summary_code(self) -> list[str]:
        if reason := self.plan.no_errors_reason:
            back_transform = "to_raw @ " * self.plan.is_rescaled
            return [
                *wrap_sentences_as_hash_comment_lines(reason),
                f"estimates = {back_transform}{self._format_ols_or_wls_call()}.fit().params",
                "print(estimates.to_string())",
            ]
        fit = [
            *wrap_sentences_as_hash_comment_lines(*self.plan.standard_error_caveats),
            f"fit = {self._format_ols_or_wls_call()}.fit({self._format_covariance_arguments()})",
        ]
        if self.plan.is_rescaled:
            return [*fit, "raw = fit.t_test(to_raw.to_numpy())", "print(raw.summary(xname=list(X.columns)))"]
        # With fixed coefficients, the summary's R² and F would describe y minus their contribution.
        if (
            self.plan.fixed_coefficients
            or self.plan.scale
            or len(self.plan.free_indices) == self.design.has_intercept
            or self.plan.is_overall_f_test_undefined
        ):
            return [*fit, "print(fit.t_test(np.eye(X.shape[1])).summary(xname=list(X.columns)))"]
        return [*fit, "print(fit.summary())"]

    def _generate_robust_fit_code(self) -> list[list[str]]:
        weighting = ["X, y = X.mul(np.sqrt(w), axis=0), y * np.sqrt(w)"] * self.is_weighted
        optimum = self.build_optimum_for_solver_start(
            f"{'R @ ' * self.plan.is_rescaled}"
            f"[{format_comma_separated_numbers(self.plan.free_estimates_in_centered_basis)}]"
        )
        first, *others = self.plan.noise_distribution.generate_python_fit_code(self.context, optimum)
        return [[*weighting, *first], *others]

    def _generate_shrinkage_fit_code(self) -> list[list[str]]:
        weights, weight_factor = (
            ", weights=w" * self.is_weighted,
            " * np.sqrt(w).to_numpy()" * self.is_weighted,
        )
        if len(self.plan.free_indices) == 1:
            return [[f'estimates = pd.Series({{"(Intercept)": np.average(y{weights})}})', "print(estimates)"]]
        standardizing = [
            *wrap_sentences_as_hash_comment_lines(dialect.STANDARDIZING_COMMENT),
            f"means, mean_y = np.average(X, axis=0{weights}), np.average(y{weights})",
            f"spreads = np.sqrt(np.average((X - means) ** 2, axis=0{weights}))",
            f"Z = ((X - means) / spreads).to_numpy(){weight_factor and weight_factor + '[:, None]'}",
            f"target = (y - mean_y).to_numpy(){weight_factor}",
        ]
        final_lines = [
            "estimates = pd.Series(slopes / spreads, index=X.columns)",
            'estimates = pd.concat([pd.Series({"(Intercept)": mean_y - means @ estimates}), estimates])',
            "print(estimates.to_string())",
        ]
        return [standardizing, self._generate_regularized_slopes_code(), final_lines]

    def _generate_regularized_slopes_code(self) -> list[str]:
        regularized = as_regularized(self.subject.result)
        assert regularized
        return regularized.method.path_estimator.generate_python_slopes_code(
            self.context, regularized.problem, regularized.method.hyperparameter or 0.0
        )
