"""Controls the prior's width, which determines the ridge penalty, and shows the marginal likelihood."""

from dataclasses import replace

from PySide6.QtWidgets import QWidget

from core.estimators.methods.method import Method, MethodKind
from core.util.text import UNDEFINED, format_number
from core.workspace import changes
from core.workspace.state import State
from gui.panels.labeled_slider import LabeledSlider, SliderSpec
from gui.store.commands import set_fitting_method
from gui.store.store import Store
from gui.style.notation import translate_to_current_notation
from gui.style.theme import FontSpec
from gui.views.remedies.bayes.posterior_context import PosteriorContext
from gui.widgets.box_layouts import STRETCH, make_hbox, wrap_layout_in_widget
from gui.widgets.buttons import Button, ButtonStyle
from gui.widgets.labels import TextLabel, make_caption_label
from gui.widgets.tooltips import set_enabled_with_reason, set_tooltip

_MARGINAL_TOOLTIP = (
    "log p(y) of the observations seen, averaged over the prior, with σ known. The intercept’s flat prior "
    "counts as a density of 1, so compare it only between widths, on the same data."
)


class PriorPanel(QWidget):
    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store
        self._scene: PosteriorContext | None = None
        tooltip = (
            "The prior sd of each standardised slope; the intercept’s is flat. It moves the ridge penalty."
        )
        self.width_slider = LabeledSlider(
            store,
            SliderSpec(
                "Prior width τ",
                tooltip,
                1,
                2,
                self._get_prior_sd,
                self._with_ridge_penalty_from_prior_sd,
                is_logarithmic=True,
            ),
        )
        self.penalty_label, self.sigma_label, self.marginal_likelihood_label = (
            make_caption_label(),
            make_caption_label(),
            TextLabel("", FontSpec(12, 600)),
        )
        # The tooltip is on a container, since each label uses its own tooltip for elided text.
        self._parameter_labels = wrap_layout_in_widget(
            make_hbox(self.penalty_label, self.sigma_label, spacing=18)
        )
        marginal_container = wrap_layout_in_widget(
            make_hbox(
                make_caption_label("Log marginal likelihood"), self.marginal_likelihood_label, spacing=5
            )
        )
        set_tooltip(marginal_container, _MARGINAL_TOOLTIP)
        self.maximize_button = Button(
            "Empirical Bayes", tooltip="Go to the maximum marginal likelihood", button_style=ButtonStyle.CHIP
        ).connect_click(self._fit_ridge_at_max_marginal_likelihood)
        self.apply_button = Button(
            "Use", tooltip="Fit by ridge, with this prior", button_style=ButtonStyle.CHIP
        ).connect_click(self._fit_ridge_with_current_prior)
        # The slider's children are laid out in one row, which is in the card's header.
        self.width_slider.setParent(self)
        self.width_slider.hide()
        self.width_slider.slider.setFixedWidth(90)
        slider_controls = self.width_slider.label, self.width_slider.slider, self.width_slider.number_box
        for widget in slider_controls[1:]:
            set_tooltip(widget, tooltip)
        self.setLayout(make_hbox(*slider_controls, self.maximize_button, self.apply_button, spacing=4))
        # The card shows it above the plots.
        self.summary_line = wrap_layout_in_widget(
            make_hbox(self._parameter_labels, marginal_container, STRETCH, spacing=18)
        )

    def display_posterior_context(self, context: PosteriorContext) -> None:
        self._scene, sigma, posterior = context, context.model.sigma, context.posterior
        low, high = context.model.prior_sd_bounds
        self.width_slider.spec = replace(
            self.width_slider.spec, low=low, high=high, input_bounds=(low / 1e9, high * 1e9)
        )
        self.width_slider.sync_value_with_state()
        ratio = f"σ²/τ² = {format_number(posterior.penalty)}"
        # Until this prior is applied, the λ in the side bar is a different value.
        default_name = "Empirical Bayes" if context.model.is_default_empirical_bayes else "Weakly informative"
        self.penalty_label.setText(
            translate_to_current_notation(
                f"Penalty λ = {ratio}" if context.is_active else f"{default_name}: {ratio}, not in use"
            )
        )
        self.sigma_label.setText(translate_to_current_notation(f"σ = {format_number(sigma)}, taken as known"))
        set_tooltip(
            self._parameter_labels, translate_to_current_notation(f"σ is {context.model.sigma_source}.")
        )
        has_marginal = context.observed_row_count and not context.degenerate_prior_message
        self.marginal_likelihood_label.setText(
            format_number(posterior.log_marginal_likelihood) if has_marginal else UNDEFINED
        )
        set_enabled_with_reason(
            self.maximize_button,
            context.model.get_cached_empirical_bayes_penalty(posterior.statistics) is not None,
            "The marginal likelihood of the observations seen has no peak above τ = 0.",
        )
        self.apply_button.setVisible(not context.is_active)

    def _get_prior_sd(self, state: State) -> float:
        assert self._scene
        posterior, method = self._scene.posterior, state.method
        # The fit may be stale.
        if method.kind == MethodKind.RIDGE and method.hyperparameter is not None:
            posterior = replace(posterior, penalty=method.hyperparameter)
        return posterior.prior_sd

    def _with_ridge_penalty_from_prior_sd(self, state: State, prior_sd: float) -> State:
        assert self._scene
        return changes.with_method(
            state, Method(MethodKind.RIDGE, self._scene.model.convert_prior_sd_to_penalty(prior_sd))
        )

    def _fit_ridge_at_max_marginal_likelihood(self) -> None:
        assert self._scene
        penalty = self._scene.model.get_cached_empirical_bayes_penalty(self._scene.posterior.statistics)
        if penalty is not None:
            set_fitting_method(self._store, Method(MethodKind.RIDGE, penalty))

    def _fit_ridge_with_current_prior(self) -> None:
        assert self._scene
        set_fitting_method(self._store, Method(MethodKind.RIDGE, self._scene.posterior.penalty))
