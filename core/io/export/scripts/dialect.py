"""Code generation shared by Python and R scripts: column arithmetic and comments."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from functools import cached_property

from core.estimators.fit.script_context import ScriptContext, ScriptOptimum
from core.io.export.markup import format_comment_lines
from core.io.export.scripts.dataset import ScriptDataset
from core.io.export.scripts.plan import ScriptPlan
from core.io.export.scripts.scale_plan import ScalePlan
from core.model.basis import GaussianRbfBasis, IndicatorBasis, SplineBasis
from core.model.expression import (
    BASE_PRECEDENCE,
    FACTOR_PRECEDENCE,
    BinaryOperation,
    ColumnReference,
    Constant,
    Expression,
    FunctionCall,
    format_expression,
)
from core.model.features import BasisFunction, Feature
from core.util.text import join_with_conjunction

CENTERING_COMMENT = (
    "The raw columns are too nearly dependent, or too unlike in size, for floating point. So they are "
    "centred where they can be and made orthonormal. to_raw takes the coefficients back to the raw terms."
)
STANDARDIZING_COMMENT = (
    "Each column is brought to mean 0 and population standard deviation 1. The intercept is free."
)


def format_number_literal(value: float) -> str:
    """Return `value` as a numeric literal at full precision."""
    return repr(float(value) + 0.0).removesuffix(".0")


def format_comma_separated_numbers(values: Iterable[float]) -> str:
    return ", ".join(map(format_number_literal, values))


def wrap_sentences_as_hash_comment_lines(*sentences: str) -> list[str]:
    return format_comment_lines("#", sentences)


class ScriptGenerator(ABC):
    """Base class of the code generators for each script language."""

    power_operator: str
    function_prefix: str

    def __init__(self, plan: ScriptPlan, dataset: ScriptDataset) -> None:
        self.plan, self.dataset = plan, dataset
        self.subject, self.design = plan.subject, plan.subject.design
        self.is_weighted = self.design.weights is not None
        self.context = ScriptContext(
            wrap_sentences_as_hash_comment_lines,
            format_number_literal,
            self.is_weighted,
            not self.subject.least_squares_fit_given_locks.total_norm,
        )

    @abstractmethod
    def format_string_literal(self, text: str) -> str: ...

    @abstractmethod
    def format_data_column_access(self, name: str) -> str:
        """Return the code that accesses the data file's column `name`."""

    @abstractmethod
    def format_basis_column_access(self, basis: str, index: int) -> str:
        """Return the code that accesses the zero-based column `index` of the matrix variable `basis`."""

    def build_optimum_for_solver_start(self, coefficients_source: str) -> ScriptOptimum:
        return ScriptOptimum(
            coefficients_source, self.plan.maximum_likelihood_sigma, self.subject.fixed_sigma
        )

    def format_term_name_literal(self, j: int) -> str:
        return self.format_string_literal(self.design.terms[j])

    def format_category_level_literal(self, name: str, value: float) -> str:
        level = self.dataset.get_exported_level_name_or_number(name, value)
        return self.format_string_literal(level) if isinstance(level, str) else format_number_literal(level)

    def format_expression_as_code(
        self, expression: Expression, outer_precedence: int = 0, is_unqualified: bool = False
    ) -> str:
        """Return `expression` as code. With `is_unqualified`, columns are bare names, as in a formula."""
        names: list[str] = []

        # Names are substituted last, so that their characters are not replaced as operators.
        def replace_columns_with_placeholders(node: Expression) -> Expression:
            match node:
                case ColumnReference(column):
                    name = self.dataset.exported_names_by_table_column[column]
                    names.append(name if is_unqualified else self.format_data_column_access(name))
                    return ColumnReference(f"{{{len(names) - 1}}}")
                case FunctionCall(function, argument):
                    return FunctionCall(
                        self.function_prefix * (function != "-") + function,
                        replace_columns_with_placeholders(argument),
                    )
                case BinaryOperation(operator, left, right):
                    return BinaryOperation(
                        operator,
                        replace_columns_with_placeholders(left),
                        replace_columns_with_placeholders(right),
                    )
                case Constant(value):
                    return FunctionCall("-", Constant(-value)) if value < 0 else node

        text = format_expression(
            replace_columns_with_placeholders(expression), outer_precedence=outer_precedence
        )
        return text.replace("*", " * ").replace("/", " / ").replace("^", self.power_operator).format(*names)

    def format_design_column_code(self, j: int) -> str:
        """Return the code that computes column `j` of X."""
        return self.format_feature_code(self.design.features[j], self.plan.centers.get(j, {}))

    def format_scale_offset_code(self, scale: ScalePlan) -> str:
        """Return the code for the part of log σ whose coefficients are given."""
        summands = (
            f"{format_number_literal(value)} * ({self.format_feature_code(scale.design.features[j], {})})"
            for j, value in scale.fixed_values.items()
        )
        return " + ".join(summands) or "0"

    def format_feature_code(self, feature: Feature, centers: Mapping[Expression, float]) -> str:
        factors = []
        is_single_factor = len(feature.powers) + len(feature.basis_functions) == 1
        for base, power in feature.powers:
            if center := centers.get(base):
                base = BinaryOperation("-" if center > 0 else "+", base, Constant(abs(center)))
            if power > 1:
                factors.append(
                    f"{self.format_expression_as_code(base, BASE_PRECEDENCE)}{self.power_operator}{power}"
                )
            else:
                factors.append(
                    self.format_expression_as_code(base, 0 if is_single_factor else FACTOR_PRECEDENCE)
                )
        return (
            " * ".join(
                [
                    *factors,
                    *(
                        self._format_basis_function_code(member, is_single_factor)
                        for member in feature.basis_functions
                    ),
                ]
            )
            or "1"
        )

    @cached_property
    def script_variables_by_basis(self) -> dict[SplineBasis | GaussianRbfBasis, tuple[str, Expression]]:
        """The variable name and the argument expression of each spline or Gaussian RBF basis."""
        variables: dict[SplineBasis | GaussianRbfBasis, tuple[str, Expression]] = {}
        scale_sources = self.plan.scale.design.basis.sources if self.plan.scale else ()
        for argument, family in (*self.design.basis.sources, *scale_sources):
            if isinstance(family, SplineBasis | GaussianRbfBasis) and family not in variables:
                kind = "splines" if isinstance(family, SplineBasis) else "bumps"
                previous_count = sum(type(other) is type(family) for other in variables)
                variables[family] = f"{kind}{f'_{previous_count + 1}' * bool(previous_count)}", argument
        return variables

    def build_header_comment(self, requirements: str) -> list[str]:
        subject = self.subject
        renamed = [
            f"{new} is “{old}”."
            for old, new in self.dataset.exported_names_by_table_column.items()
            if old != new
        ]
        if clusters := self.design.cluster_column:
            renamed.append(f"{self.dataset.cluster_column_name} numbers the values of “{clusters.name}”.")
        # Python treats “coding:” in the first two lines as an encoding declaration, so they have no user
        # text.
        return [
            *wrap_sentences_as_hash_comment_lines(f"Written by Plumbline. {requirements}"),
            "#",
            *wrap_sentences_as_hash_comment_lines(
                subject.heading, f"Model: {self.design.model.formula}", *subject.data_preparation_notes
            ),
            *wrap_sentences_as_hash_comment_lines(
                *[f"In the data file, {' '.join(renamed)}"] * bool(renamed), self.plan.warning
            ),
        ]

    @property
    def cluster_column_access_code(self) -> str:
        return self.format_data_column_access(self.dataset.cluster_column_name or "")

    def build_omitted_terms_comment(self) -> list[str]:
        if not (names := join_with_conjunction(self.plan.omitted_terms, 30)):
            return []
        if self.plan.has_shrinkage:
            return wrap_sentences_as_hash_comment_lines(f"Constant, and so with a coefficient of 0: {names}.")
        if not self.subject.result.is_maximum_likelihood:
            return wrap_sentences_as_hash_comment_lines(
                f"These are the terms that Plumbline's search chose. It passed over {names}."
            )
        return wrap_sentences_as_hash_comment_lines(f"Left out, as combinations of earlier columns: {names}.")

    def _format_basis_function_code(self, member: BasisFunction, is_single_factor: bool) -> str:
        if not isinstance(member.family, IndicatorBasis):
            return self.format_basis_column_access(
                self.script_variables_by_basis[member.family][0], member.index
            )
        assert isinstance(member.expression, ColumnReference)
        level = self.format_category_level_literal(
            member.expression.column, member.family.values[member.index]
        )
        comparison = f"{self.format_expression_as_code(member.expression)} == {level}"
        return comparison if is_single_factor else f"({comparison})"


def join_paragraphs(paragraphs: Iterable[list[str]]) -> str:
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines) + "\n"
