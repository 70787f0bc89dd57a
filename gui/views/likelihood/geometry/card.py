"""The geometry view, with its centring button and explanatory notes."""

from typing import Any

from core.plot_data.geometry import should_center_response
from core.util.text import format_count_with_noun
from core.workspace.options import CENTER_GEOMETRY
from core.workspace.snapshot import Snapshot
from gui.plotting.plot import Plot
from gui.plotting.view import View
from gui.store.store import Store
from gui.style.notation import translate_to_current_notation
from gui.style.theme import CAPTION
from gui.views.likelihood.geometry.vectors import VectorsPlot
from gui.widgets.buttons import Button, ButtonStyle
from gui.widgets.labels import TextLabel


class GeometryView(View):
    name = "geometry"
    heading = "The shortest residual"
    depends_on_guess = supports_scale_terms = is_3d = True

    def __init__(self, store: Store, use_gl: bool) -> None:
        super().__init__(store, use_gl)
        self.center_button = Button(
            "Centred",
            tooltip="Take the mean from each vector. The residual stays as it is",
            button_style=ButtonStyle.QUIET,
        )
        self.center_button.setCheckable(True)
        self.center_button.connect_click(
            lambda: store.set_display_option(CENTER_GEOMETRY, self.center_button.isChecked())
        )
        self.buttons.insertWidget(0, self.center_button)
        self.notes_label = TextLabel(style=CAPTION, muted=True, wrap=True)
        self.footer.addWidget(self.notes_label)
        self.auxiliary_widgets += [self.notes_label, self.caption]

    def build_plot(self, snapshot: Snapshot) -> Plot[Any] | str:
        if not snapshot.least_squares.rank:
            return translate_to_current_notation(
                "Every column of X is zero, so there is no column space to draw."
            )
        return VectorsPlot(snapshot, _should_center_vectors(snapshot))

    def sync_controls_with_snapshot(self, snapshot: Snapshot) -> None:
        """Update the centring button and the explanatory notes."""
        self.center_button.setVisible(snapshot.least_squares.design.has_intercept)
        self.center_button.setChecked(_should_center_vectors(snapshot))
        self.notes_label.setText(
            translate_to_current_notation(_format_geometry_notes(snapshot))
            if snapshot.least_squares.rank
            else ""
        )


def _should_center_vectors(snapshot: Snapshot) -> bool:
    is_requested = snapshot.state.display.get_option(
        CENTER_GEOMETRY, should_center_response(snapshot.least_squares)
    )
    return is_requested and snapshot.least_squares.design.has_intercept


def _format_geometry_notes(snapshot: Snapshot) -> str:
    fit, shows_best = snapshot.least_squares, snapshot.state.display.best_fit
    notes = [f"Each vector has {format_count_with_noun(fit.n, 'number')}, one per observation."]
    if fit.rank > 2 and snapshot.shows_best_fit_only:
        notes.append(
            f"The column space has {fit.rank:,} dimensions: this is a plane in it that holds "
            "the best fit. Lengths and angles are true."
        )
    elif fit.rank > 2:
        notes.append(
            f"The column space has {fit.rank:,} dimensions: this is the plane in it that holds "
            "your guess and the best fit, so it turns as you move. Lengths and angles are true."
        )
    else:
        notes.append("Lengths and angles are true, but for the columns' lengths.")
    if _should_center_vectors(snapshot):
        notes.append("Centred: the mean is taken from y and Xβ alike, which leaves r as it is.")
    if snapshot.analysis.scale_fit:
        notes.append(
            "Each row is multiplied by σ/σᵢ at your γ, so the right angle gives the best β for that γ."
        )
        notes += ["Lengths come from a sample for now."] * snapshot.guess.is_nll_approximate
    elif fit.design.weights is not None:
        notes.append("Each row is multiplied by the root of its weight.")
    if fit.dependent:
        notes.append(
            f"{format_count_with_noun(len(fit.dependent), 'dependent column')} left out: no new direction."
        )
    if snapshot.fixed_coefficients:
        notes.append("Locked coefficients may keep Xβ from the right angle.")
    if fit.is_perfect and shows_best:
        notes.append("The fit is perfect: y lies in the column space, so the shortest r is 0.")
    return " ".join(notes)
