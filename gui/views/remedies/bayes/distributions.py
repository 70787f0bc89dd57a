"""Prior, likelihood and posterior over two coefficients, side by side."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from PySide6.QtCore import QEvent, QObject, QSize
from PySide6.QtWidgets import QSizePolicy

from core.estimators.methods.tuning import as_regularized
from core.model.design import Design
from core.model.parentheses import parenthesize_if_ambiguous
from core.statistics.bayes.plot_data import BivariateGaussian, IndexPair
from core.util.arrays import Matrix
from core.util.text import format_subscript
from core.workspace.options import POSTERIOR_TERMS
from core.workspace.snapshot import Snapshot
from gui.plotting.canvas import Canvas
from gui.plotting.card import Card
from gui.plotting.legend import Legend, LegendEntry
from gui.plotting.plot import PlotWithoutRows
from gui.rendering import text
from gui.rendering.axis import Axis
from gui.rendering.marks import Area, ClippedGroup, Curve, Label, Mark, Markers, MarkerStyle, Pen, Segments
from gui.rendering.viewport2d import Viewport2D
from gui.runtime.message import MessageLike
from gui.runtime.results import Ready
from gui.store.store import Store
from gui.style import notation, theme
from gui.style.theme import CAPTION, STRONG
from gui.views.remedies.bayes.posterior_context import PosteriorContext, request_posterior_context
from gui.views.remedies.bayes.prior_panel import PriorPanel
from gui.widgets.box_layouts import make_hbox, make_vbox
from gui.widgets.inputs import ComboBox

PRIOR_TITLE, LIKELIHOOD_TITLE, POSTERIOR_TITLE = "Prior", "×  Likelihood", "∝  Posterior"
_MAX_SHORT_NAME_LENGTH = 9
# The most that the shared axes widen to include the default prior's 1 sd contour.
_MAX_PRIOR_EXPANSION = 1.5
# The half range of the prior's own axes, in its standard deviations.
_PRIOR_HALF_RANGE = 2.2


@dataclass
class DistributionPlot(PlotWithoutRows[Viewport2D]):
    scene: PosteriorContext
    pair: IndexPair
    panel: str
    size: QSize
    # The axes by canvas size, shared by the three panels.
    axes_cache: dict[QSize, tuple[Axis, ...]]

    def build_axes(self, snapshot: Snapshot) -> tuple[Axis, ...]:
        """Return the shared axes, or wider ones for a default prior whose contours lie outside them."""
        axes, prior_sd = self._get_shared_axes(snapshot), self.scene.model.default_posterior.prior_sd
        half_range = min(axis.high for axis, j in zip(axes, self.pair, strict=True) if j)
        if self.panel != PRIOR_TITLE or prior_sd < half_range:
            return axes
        factor = _PRIOR_HALF_RANGE * prior_sd / half_range
        x, y = (
            replace(axis, low=factor * axis.low, high=factor * axis.high) if j else axis
            for axis, j in zip(axes, self.pair, strict=True)
        )
        return self._equalize_slope_scales(x, y)

    def has_own_axes(self, snapshot: Snapshot) -> bool:
        return self.build_axes(snapshot) != self._get_shared_axes(snapshot)

    def _get_shared_axes(self, snapshot: Snapshot) -> tuple[Axis, ...]:
        if self.size not in self.axes_cache:
            self.axes_cache[self.size] = self._compute_axes(snapshot)
        return self.axes_cache[self.size]

    def _compute_axes(self, snapshot: Snapshot) -> tuple[Axis, ...]:
        """Return axes centred on the prior that include the full-data likelihood."""
        model, design = self.scene.model, snapshot.least_squares.design
        target = BivariateGaussian.from_likelihood(self.pair, model.full_data_statistics, model.sigma)
        # Along a direction in which the likelihood is flat, only the prior bounds the range.
        initial_posterior = (
            self.scene.get_full_data_posterior_at_gesture_start(snapshot)
            if target.flat_direction_count
            else model.default_posterior
        )
        default_posterior = BivariateGaussian.from_posterior(self.pair, initial_posterior)
        target = default_posterior if target.flat_direction_count else target
        is_slope = np.array(self.pair) > 0
        origin = np.where(is_slope, 0, target.center)
        sds = np.where(is_slope, 2.6, 7)
        half_ranges = np.max(
            [
                np.abs(gaussian.center - origin) + sds * gaussian.marginal_sds
                for gaussian in (target, default_posterior)
            ],
            axis=0,
        )
        # Include the default prior's inner contour, unless that would make the likelihood too small to read.
        prior_range = 1.1 * model.default_posterior.prior_sd
        is_expanded = is_slope & (prior_range < _MAX_PRIOR_EXPANSION * half_ranges)
        half_ranges = np.where(is_expanded, np.maximum(prior_range, half_ranges), half_ranges)
        # Expand the axes only if the prior or a small row count puts the posterior outside them.
        if self.scene.observed_row_count:
            current_posterior = BivariateGaussian.from_posterior(self.pair, self.scene.posterior)
            half_ranges = np.maximum(
                half_ranges,
                np.abs(current_posterior.center - origin)
                + np.minimum(2 * current_posterior.marginal_sds, half_ranges / 2),
            )
        center = origin + self._get_intercept_centering_offset(snapshot)
        half_ranges = np.maximum(1.08 * half_ranges, 1e-13 * np.abs(center))
        x, y = (
            Axis(
                f"β{format_subscript(j)}",
                float(axis_center - half_range),
                float(axis_center + half_range),
                _format_coefficient_axis_unit(design, j),
                is_formula=True,
            )
            for j, axis_center, half_range in zip(self.pair, center, half_ranges, strict=True)
        )
        return self._equalize_slope_scales(x, y)

    def _equalize_slope_scales(self, x: Axis, y: Axis) -> tuple[Axis, Axis]:
        """If `x` and `y` are both slopes, which are centred on 0, widen one to give them the same scale."""
        for _ in range(2 * all(self.pair)):  # The margins depend on the ticks.
            rect = Viewport2D(x, y, self.size.width(), self.size.height()).plot_rect
            scale = max(x.high / rect.width(), y.high / rect.height())
            x, y = (
                replace(axis, low=-scale * length, high=scale * length)
                for axis, length in ((x, rect.width()), (y, rect.height()))
            )
        return x, y

    def build_marks(self, snapshot: Snapshot, viewport: Viewport2D) -> Iterator[Mark]:
        palette, posterior, offset = (
            theme.current,
            self.scene.posterior,
            self._get_intercept_centering_offset(snapshot),
        )
        likelihood = BivariateGaussian.from_likelihood(self.pair, posterior.statistics, posterior.sigma)
        if self.panel == PRIOR_TITLE:
            gaussian, color = BivariateGaussian.from_prior(self.pair, posterior.prior_sd), palette.guess
        elif self.panel == LIKELIHOOD_TITLE:
            gaussian, color = likelihood, palette.muted
        else:
            gaussian, color = BivariateGaussian.from_posterior(self.pair, posterior), palette.best

        def coefficients_to_pixels(points: Matrix) -> Matrix:
            return viewport.project_to_pixels(*np.atleast_2d(points + offset).T)

        # Midway between this axis's title and the next panel's, so that it reads as part of neither.
        name, title_end = (
            (text.Run(self.panel, STRONG, color),),
            text.measure_line_width(viewport.y.typeset_title()),
        )
        title_x = min((title_end + viewport.width) / 2, viewport.width - text.measure_line_width(name) / 2)
        is_beside_title = title_end + text.measure_line_width(name) <= viewport.width
        yield Label("panel", title_x, 8 if is_beside_title else viewport.plot_rect.top() + 8, name)
        if gaussian.flat_direction_count == 2:
            flat_text = text.Run("Flat: no pair is ruled out", CAPTION, palette.muted)
            yield Label(
                "flat", viewport.plot_rect.center().x(), viewport.plot_rect.center().y(), (flat_text,)
            )
            return
        spans = np.array([viewport.x.high - viewport.x.low, viewport.y.high - viewport.y.low])
        # Stay within the range that `project` does not clamp.
        max_radii = 18 * (spans / np.maximum(np.abs(gaussian.directions), 1e-15)).min(axis=1)
        (x, y), plot_rect = viewport.project_to_pixels(0.0, 0.0), viewport.plot_rect
        zeros = np.array(
            [[[x, plot_rect.top()], [x, plot_rect.bottom()]], [[plot_rect.left(), y], [plot_rect.right(), y]]]
        )
        marks: list[Mark] = [Segments("zero", zeros[np.array(self.pair) > 0], Pen(palette.axis, 1, 0.6))]
        for sds in (2, 1):
            contour = coefficients_to_pixels(gaussian.compute_contour(sds, max_radii))
            marks += [
                Area("belief", contour, color, 0.14),
                Curve(f"{sds} sd", contour, Pen(color, 2.0 - 0.5 * sds)),
            ]
        if self.panel == PRIOR_TITLE and not viewport.needs_clipping:
            marks += self._build_shared_range_marks(snapshot, viewport)
        if self.panel != PRIOR_TITLE and not likelihood.flat_direction_count:
            marks.append(
                Markers(
                    "least squares",
                    coefficients_to_pixels(likelihood.center),
                    _create_least_squares_marker_style(),
                )
            )
        if self.panel == POSTERIOR_TITLE:
            if (regularized := as_regularized(snapshot.analysis.result)) and self.scene.is_active:
                ridge = np.append(self.scene.model.full_data_statistics.y_mean, regularized.slopes)[
                    list(self.pair)
                ]
                marks.append(
                    Markers("ridge", coefficients_to_pixels(ridge), _create_ridge_fit_marker_style())
                )
            if not gaussian.flat_direction_count:
                marks.append(
                    Markers(
                        "mode", coefficients_to_pixels(gaussian.center), _create_posterior_mode_marker_style()
                    )
                )
        yield ClippedGroup(viewport.plot_rect, marks)

    def _build_shared_range_marks(self, snapshot: Snapshot, viewport: Viewport2D) -> Iterator[Mark]:
        """Yield the outline of the other panels' range, if this panel's is wider."""
        x, y = self._get_shared_axes(snapshot)
        if self.has_own_axes(snapshot):
            outline = viewport.project_to_pixels(
                np.take(x.bounds, [0, 1, 1, 0, 0]), np.take(y.bounds, [0, 0, 1, 1, 0])
            )
            yield Curve("shared range", outline, _create_shared_range_pen())

    def _get_intercept_centering_offset(self, snapshot: Snapshot) -> Matrix:
        return np.where(self.pair, 0.0, snapshot.least_squares.design.response_center)


class DistributionsView(Card):
    name, heading = "beliefs", "Prior, likelihood and posterior"
    supports_any_method = True

    def __init__(self, store: Store, use_gl: bool = False) -> None:
        super().__init__(store)
        self._terms: list[str] = []
        self.term_combos = [
            ComboBox(f"The coefficient {direction}", lambda _: self._store_selected_coefficient_pair())
            for direction in ("across", "up")
        ]
        self._pair: IndexPair = (0, 1)
        self.canvases = {
            panel: Canvas(store, self.name, False)
            for panel in (PRIOR_TITLE, LIKELIHOOD_TITLE, POSTERIOR_TITLE)
        }
        self.legend, self.prior_panel = Legend(), PriorPanel(store)
        panels = make_hbox(spacing=4)
        for panel, canvas in self.canvases.items():
            canvas.setAccessibleName(panel)
            canvas.setMinimumWidth(120)  # Three must fit in the narrowest window.
            canvas.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
            canvas.installEventFilter(self)
            panels.addWidget(canvas, 1)
        self.body.addLayout(make_vbox(panels, self.legend, spacing=0))
        self.subheader.addWidget(self.prior_panel.summary_line)
        self.add_header_control(self.prior_panel)
        for combo, label in zip(self.term_combos, ("Across", "Up"), strict=True):
            self.add_header_control(combo, label)
        self.auxiliary_widgets += [self.prior_panel, self.prior_panel.summary_line, *self.term_combos]

    def update_content_from_snapshot(self, snapshot: Snapshot) -> MessageLike | None:
        result = request_posterior_context(self.store, snapshot)
        self.prior_panel.setVisible(isinstance(result, Ready))
        if not isinstance(result, Ready):
            for combo in self.term_combos:
                combo.hide()
            return result
        scene = result.value
        self._terms, self._pair = (
            list(snapshot.least_squares.terms),
            _get_selected_coefficient_index_pair(snapshot),
        )
        labels = ["intercept", *self._terms[1:]]
        for combo, j in zip(self.term_combos, self._pair, strict=True):
            combo.set_items_and_current_index(labels, j)
            combo.setVisible(len(self._terms) > 2)
        axes_cache: dict[QSize, tuple[Axis, ...]] = {}
        for panel, canvas in self.canvases.items():
            error_message = scene.degenerate_prior_message if panel == LIKELIHOOD_TITLE else " "
            canvas.show_plot_or_message(
                error_message
                if scene.degenerate_prior_message
                else DistributionPlot(scene, self._pair, panel, canvas.size(), axes_cache)
            )
        self.prior_panel.display_posterior_context(scene)
        likelihood = BivariateGaussian.from_likelihood(
            self._pair, scene.posterior.statistics, scene.model.sigma
        )
        ridge_label = "Ridge fit" if scene.has_observed_all_rows else "Ridge fit to all rows"
        prior_plot = self.canvases[PRIOR_TITLE].plot
        has_wider_prior = isinstance(prior_plot, DistributionPlot) and prior_plot.has_own_axes(snapshot)
        self.legend.set_entries(
            [
                LegendEntry("Posterior mode", (_create_posterior_mode_marker_style(),)),
                *[LegendEntry(ridge_label, (_create_ridge_fit_marker_style(),))] * scene.is_active,
                *[LegendEntry("Least squares", (_create_least_squares_marker_style(),))]
                * (not likelihood.flat_direction_count),
                LegendEntry("1 and 2 sd", (Pen(theme.current.muted, 1.2),)),
                *[LegendEntry("Range of the other two panels", (_create_shared_range_pen(),))]
                * has_wider_prior,
            ]
        )
        return None

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Rebuild a canvas's plot when it is resized, to keep the scales equal."""
        # Equal scales depend on the canvas size, so the axes are recomputed on resize.
        is_resized = (
            event.type() == QEvent.Type.Resize
            and isinstance(watched, Canvas)
            and watched.is_showing_current_fit
        )
        if is_resized and isinstance(watched, Canvas) and isinstance(watched.plot, DistributionPlot):
            watched.show_plot_or_message(replace(watched.plot, size=watched.size()))
        return False

    def _store_selected_coefficient_pair(self) -> None:
        first, second = (combo.currentIndex() for combo in self.term_combos)
        # Picking the coefficient of the other axis swaps the two.
        pair = self._pair[::-1] if first == second else (first, second)
        options = {option: self._terms[j] for option, j in zip(POSTERIOR_TERMS, pair, strict=True)}
        self.store.set_display_options(options)


def _get_selected_coefficient_index_pair(snapshot: Snapshot) -> IndexPair:
    terms, display = snapshot.least_squares.terms, snapshot.state.display
    indices = [
        terms.index(name) for option in POSTERIOR_TERMS if (name := display.get_option(option)) in terms
    ]
    if len(set(indices)) == 2:
        return indices[0], indices[1]
    return (1, 2) if len(terms) > 2 else (0, 1)


def _format_coefficient_axis_unit(design: Design, term_index: int) -> str:
    if not term_index:
        return "at the means"
    name = notation.translate_name_if_model_symbol(design.terms[term_index])
    # A long name leaves no space for the prefix.
    return f"per sd of {parenthesize_if_ambiguous(name)}" if len(name) <= _MAX_SHORT_NAME_LENGTH else name


def _create_shared_range_pen() -> Pen:
    return Pen(theme.current.text, 1.0, dash=(3, 2))


def _create_posterior_mode_marker_style() -> MarkerStyle:
    return MarkerStyle(2.8, theme.current.best)


def _create_ridge_fit_marker_style() -> MarkerStyle:
    return MarkerStyle(5, theme.current.card, theme.current.best, 1.4)


def _create_least_squares_marker_style() -> MarkerStyle:
    return MarkerStyle(2.2, theme.current.card, theme.current.text, 1.6)
