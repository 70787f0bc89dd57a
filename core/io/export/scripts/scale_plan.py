"""The part of a script's plan that concerns log σ(x)."""

from dataclasses import dataclass

from core.estimators.fit.conditioning import MAX_SOLVABLE_CONDITION, compute_scaled_condition_number
from core.io.export.subject import ExportSubject
from core.model.design import Design
from core.statistics.inference.columns import compute_raw_r_factor

SCALE_FIT_COMMENT = (
    "log(sigma) is linear in the columns of Z. Weighted least squares for the mean alternates with Fisher "
    "scoring for gamma, halving any step that raises the negative log-likelihood. The search starts from "
    "Plumbline's estimate, since the likelihood may have other maxima."
)
ROBUST_SCALE_ERRORS_COMMENT = (
    "The robust errors of gamma are those of the regression of (u^2 - 1) / 2 on Z, "
    "where u = residual / sigma."
)


@dataclass(frozen=True)
class ScalePlan:
    design: Design
    # By column of Z: the starting values of the estimated entries of γ, and the values of the given ones.
    start_values: dict[int, float]
    fixed_values: dict[int, float]
    loses_precision: bool

    @classmethod
    def from_subject(cls, subject: ExportSubject) -> ScalePlan | None:
        """Return the plan for `subject`, or None if its σ is constant."""
        if not (subject.scale_fit and subject.varying_scale):
            return None
        basis, values = (
            subject.scale_fit.scale_basis,
            dict(enumerate(subject.varying_scale.coefficients.tolist())),
        )
        if subject.is_guess:
            return cls(basis.design, {}, values, False)
        fixed_values = {
            j: values[j] for j, term in enumerate(basis.terms) if term in basis.fixed_coefficients
        }
        start_values = {
            j: values[j]
            for j, term in enumerate(basis.terms)
            if j not in fixed_values and term not in basis.dependent
        }
        condition = compute_scaled_condition_number(compute_raw_r_factor(basis)[:, list(start_values)])
        return cls(basis.design, start_values, fixed_values, condition > MAX_SOLVABLE_CONDITION)
