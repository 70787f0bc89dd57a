"""The profiler: the prediction at chosen values, and how it changes along each predictor."""

from core.statistics.prediction.profile import get_fixed_predictor_values, predict_point_with_warning
from core.workspace.snapshot import Snapshot
from gui.plotting.card import Card
from gui.plotting.check_request import request_assumption_checks
from gui.runtime.message import MessageLike
from gui.runtime.results import Ready
from gui.store.store import Store
from gui.views.predict.predictor_request import request_predictor_and_data_domain
from gui.views.predict.readout import PredictionReadout
from gui.views.predict.slices import ProfilerPanelGrid
from gui.widgets.buttons import Button, ButtonStyle
from gui.widgets.tooltips import set_enabled_with_reason


class ProfilerView(Card):
    name = "profiler"
    heading = "Profiler"
    supports_any_noise = supports_any_method = True

    def __init__(self, store: Store, use_gl: bool = False) -> None:
        super().__init__(store)
        self.readout, self.slices = PredictionReadout(), ProfilerPanelGrid(store)
        self.reset_button = Button(
            "Back to the means",
            "undo",
            "Put each predictor at its mean, or its baseline level",
            ButtonStyle.QUIET,
        )
        self.buttons.addWidget(
            self.reset_button.connect_click(lambda: store.update_display(fixed_predictor_values={}))
        )
        self.body.addWidget(self.readout)
        self.body.addWidget(self.slices, 1)
        self.body.addWidget(self.slices.scroll_bar)
        self.body.addWidget(self.caption)  # The readout takes the space above the plot.
        self.body.addStretch(0)
        self.slices.scroll_bar.hide()

    def update_content_from_snapshot(self, snapshot: Snapshot) -> MessageLike | None:
        set_enabled_with_reason(
            self.reset_button, bool(snapshot.state.display.fixed_predictor_values), "They are there already."
        )
        if not isinstance(result := request_predictor_and_data_domain(self.store, snapshot), Ready):
            return result
        predictor_and_hull = result.value
        predictor, hull = predictor_and_hull
        fixed_values = get_fixed_predictor_values(snapshot)
        prediction, remark = predict_point_with_warning(predictor, hull, fixed_values)
        self.readout.set_prediction(predictor, prediction, remark)
        self.slices.is_presentation_mode = self.is_presentation_mode
        self.slices.setVisible(bool(fixed_values))
        if fixed_values:
            self.slices.set_prediction_and_update_panels(snapshot, predictor, prediction)
        else:
            self.slices.scroll_bar.hide()
        no_predictor_note = "With no predictors, every row gets this prediction. " * (not fixed_values)
        has_nonconstant_variance = predictor.has_intervals and self._has_nonconstant_variance(snapshot)
        caveats = predictor.describe_interval_caveats(fixed_values, has_nonconstant_variance)
        self.set_caption(f"{no_predictor_note}{caveats}".strip())
        return None

    def _has_nonconstant_variance(self, snapshot: Snapshot) -> bool:
        """Return the finding of the constant-variance check, or False while it is pending."""
        result = request_assumption_checks(self.store, snapshot)
        return isinstance(result, Ready) and any(check.affects_predictions for check in result.value)
