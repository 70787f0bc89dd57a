"""The terms that the derivation introduces, for the search dialog."""

from dataclasses import dataclass

from gui.shell.actions.target import ActionTarget
from gui.store.commands import switch_to_layout, toggle_view_maximized


@dataclass(frozen=True)
class DerivationTerm:
    title: str
    line_number: int
    description: str
    synonyms: str


# fmt: off
DERIVATION_TERMS = (
    DerivationTerm("i.i.d.", 1, "Independent and identically distributed: an assumption about the noise",
                   "iid, i.i.d., independent and identically distributed"),
    DerivationTerm("Basis functions φ(x)", 1, "A model with curves or categories is written in φ(x)",
                   "φ, φ(x), phi, phi(x), basis expansion, feature map"),
    DerivationTerm("argmax", 2, "The maximum-likelihood estimate is the θ at which L is largest", "arg max"),
    DerivationTerm("argmin", 5, "The β at which the RSS is smallest also minimises the NLL", "arg min"),
    DerivationTerm("Positive definite", 9, "Why the normal equations give the one minimum",
                   "positive definiteness, positive semidefinite, Hessian, convex"),
    DerivationTerm("β̂_OLS", 9, "The ordinary least-squares estimate, in closed form",
                   "β_OLS, βOLS, beta hat, beta OLS, beta_OLS, beta hat OLS, closed form"),
    DerivationTerm("Singular XᵀX", 9, "Dependent columns give XᵀX a zero eigenvalue, and no inverse",
                   "XTX, singular, zero eigenvalue, linear dependence, rank deficient, not invertible"),
)
# fmt: on


def show_derivation_line(window: ActionTarget, line_number: int) -> None:
    from gui.views.likelihood.derivation.card import DerivationView

    if not window.view_grid.is_view_visible("derivation"):
        switch_to_layout(window.store, "Derivation")
    if not window.view_grid.is_view_visible("derivation"):
        toggle_view_maximized(window.store, "derivation")
    # A view that failed to load is an error card instead.
    if isinstance(view := window.view_grid.views["derivation"], DerivationView):
        window.view_grid.scroll_to_view("derivation")
        view.reveal_and_scroll_to_line(line_number)
