"""The controls that choose the standard errors: their kind, and its lag or cluster column."""

from dataclasses import replace

from PySide6.QtWidgets import QWidget

from core.data.cluster_candidates import rank_cluster_candidates
from core.estimators.fit.covariance import CovarianceKind, CovarianceOptions
from core.workspace import changes
from core.workspace.snapshot import Snapshot
from gui.store.store import Store
from gui.widgets.box_layouts import make_hbox, wrap_layout_in_widget
from gui.widgets.inputs import ComboBox
from gui.widgets.labels import make_caption_label
from gui.widgets.number_box import NumberBox
from gui.widgets.tooltips import set_tooltip

_KIND_LABELS = {
    CovarianceKind.CLASSICAL: "Classical errors",
    CovarianceKind.HC1: "HC1 errors",
    CovarianceKind.HC3: "HC3 errors",
    CovarianceKind.NEWEY_WEST: "Newey–West errors",
    CovarianceKind.CLUSTER: "Clustered errors",
}
_KIND_TOOLTIP = (
    "Classical errors assume independent noise of constant variance. HC1 and HC3 allow for non-constant "
    "variance, Newey–West for autocorrelation too, and clustered errors for correlation within groups."
)


class CovarianceControls(QWidget):
    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store
        self._cluster_names: list[str] = []
        # The `Analysis.cache_token` for which `_cluster_names` was ranked.
        self._ranked_token: object = None
        self.kind_combo = ComboBox(_KIND_TOOLTIP, self._set_covariance_kind)
        self.kind_combo.setAccessibleName("Standard errors")
        self.kind_combo.setFixedWidth(160)
        self.lag_input = NumberBox("Lag", is_integer=True)
        self.lag_input.setFixedWidth(52)
        set_tooltip(self.lag_input, "How many observations apart the noise may still be correlated")
        self.lag_input.value_entered.connect(self._set_newey_west_lag)
        self.lag_input.input_rejected.connect(store.failed)
        self.cluster_combo = ComboBox("The column that identifies the clusters", self._set_cluster_column)
        self.cluster_combo.setFixedWidth(96)
        self._lag_field, self._cluster_field = (
            wrap_layout_in_widget(make_hbox(make_caption_label(label), control, margins=(6, 0, 0, 0)))
            for label, control in (("Lag", self.lag_input), ("by", self.cluster_combo))
        )
        self.setLayout(make_hbox(self.kind_combo, self._lag_field, self._cluster_field, spacing=2))

    def sync_controls_with_snapshot(self, snapshot: Snapshot) -> None:
        errors = snapshot.state.covariance_options
        self.kind_combo.set_items_and_current_index(
            list(_KIND_LABELS.values()), list(_KIND_LABELS).index(errors.kind)
        )
        self._lag_field.setVisible(errors.kind is CovarianceKind.NEWEY_WEST)
        self.lag_input.set_value_text_unless_editing(
            str(errors.compute_newey_west_lag(snapshot.least_squares.n))
        )
        self._cluster_field.setVisible(errors.kind is CovarianceKind.CLUSTER)
        if column := snapshot.least_squares.design.cluster_column:
            names = self._get_ranked_cluster_column_names(snapshot)
            self.cluster_combo.set_items_and_current_index(
                names, names.index(column.name) if column.name in names else -1
            )

    def _get_ranked_cluster_column_names(self, snapshot: Snapshot) -> list[str]:
        if self._ranked_token is not snapshot.analysis.cache_token:
            model, self._ranked_token = snapshot.state.model, snapshot.analysis.cache_token
            self._cluster_names = rank_cluster_candidates(
                snapshot.table, model.response_name, set(model.predictor_names)
            )
        return self._cluster_names

    def _set_covariance_kind(self, index: int) -> None:
        kind, errors = list(_KIND_LABELS)[index], self._store.state.covariance_options
        column_name, snapshot = errors.cluster_column, self._store.snapshot
        if kind is CovarianceKind.CLUSTER and column_name is None:
            if not isinstance(snapshot, Snapshot):
                return
            column_name = self._get_ranked_cluster_column_names(snapshot)[0]
        self._set_covariance_options(replace(errors, kind=kind, cluster_column=column_name))

    def _set_cluster_column(self, index: int) -> None:
        self._set_covariance_options(
            CovarianceOptions(CovarianceKind.CLUSTER, cluster_column=self._cluster_names[index])
        )

    def _set_newey_west_lag(self, lag: float) -> None:
        row_count = snapshot.least_squares.n if isinstance(snapshot := self._store.snapshot, Snapshot) else 1
        if lag.is_integer() and 0 <= lag < row_count:
            self._set_covariance_options(CovarianceOptions(CovarianceKind.NEWEY_WEST, int(lag)))
        else:
            self._store.failed.emit(f"The lag must be an integer from 0 to {row_count - 1:,}.")

    def _set_covariance_options(self, options: CovarianceOptions) -> None:
        self._store.apply_edit(
            lambda state: changes.with_covariance_options(state, options), "Change the errors"
        )
