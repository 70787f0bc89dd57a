"""The assumption checks, as `fit --checks` prints them."""

import json
from dataclasses import dataclass

from core.estimators.fit.covariance import CovarianceOptions
from core.estimators.fit.fit_result import FitResult
from core.io.report.fit_statistics import build_json_report_dict
from core.statistics.diagnostics.checks.check import (
    COLLINEARITY,
    CONSTANT_VARIANCE,
    INDEPENDENCE,
    INFLUENCE,
    LINEARITY,
    NORMALITY,
    AssumptionCheck,
)
from core.statistics.diagnostics.checks.runner import run_assumption_checks
from core.statistics.diagnostics.violations import Verdict
from core.statistics.inference.summary import InferenceSummary, get_least_squares_fit
from core.workspace.analysis import get_edited_table
from core.workspace.state import State

_CHECK_NAMES = {
    LINEARITY: "linearity",
    CONSTANT_VARIANCE: "constant-variance",
    NORMALITY: "normality",
    INDEPENDENCE: "independence",
    INFLUENCE: "influence",
    COLLINEARITY: "collinearity",
}
_VERDICT_NAMES = {
    Verdict.HOLDS: "pass",
    Verdict.HANDLED: "pass",
    Verdict.INCONCLUSIVE: "uncertain",
    Verdict.FAILS: "fail",
}


@dataclass(frozen=True)
class CheckReport:
    checks: list[AssumptionCheck]
    # Empty unless the checks describe another fit than the reported one.
    warning: str = ""

    @classmethod
    def from_state(cls, state: State, source: InferenceSummary | FitResult) -> CheckReport:
        """Check `source`, or if it is not a least-squares fit, the least-squares fit of the same model."""
        fit, table = get_least_squares_fit(source), get_edited_table(state)
        if isinstance(source, InferenceSummary):
            return cls(run_assumption_checks(fit, table, state.covariance_options))
        # Shrinkage is meant for collinear predictors, and the other noises for heavy tails.
        inapplicable = COLLINEARITY if state.noise.is_gaussian else NORMALITY
        checks = run_assumption_checks(fit, table, CovarianceOptions())
        return cls(
            [
                AssumptionCheck(check.assumption, check.verdict, check.message)
                for check in checks
                if check.assumption != inapplicable
            ],
            "The checks describe the least-squares fit of the same model.",
        )

    def format_statistics_and_checks_as_json(self, source: InferenceSummary | FitResult) -> str:
        """Return the statistics of `source` with the key `checks` added."""
        statistics = build_json_report_dict(source)
        statistics["warnings"] += filter(None, [self.warning])
        statistics["checks"] = [
            {
                "name": _CHECK_NAMES[check.assumption],
                "verdict": _VERDICT_NAMES[check.verdict],
                "message": check.message,
            }
            for check in self.checks
        ]
        return json.dumps(statistics, indent=2)

    def format_text(self) -> str:
        lines = ["Assumption checks" + " (of least squares)" * bool(self.warning)]
        for check in self.checks:
            line = (
                f"{_CHECK_NAMES[check.assumption]:<17}  {_VERDICT_NAMES[check.verdict]:<9}  {check.message}"
            )
            # Selecting rows needs the window, and the message names them.
            labels = [remedy.label for remedy in check.remedies if not remedy.label.startswith("Select")]
            lines.append(line + (f" Try: {'; '.join(labels)}." if labels else ""))
        return "\n".join(lines)
