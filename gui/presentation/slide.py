"""The layout of one scene: heading, views, sliders and equation."""

from collections.abc import Callable, Mapping

from PySide6.QtCore import QRect, QSize
from PySide6.QtGui import QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QWidget

from core.workspace.state import Scene
from gui.plotting.card import Card
from gui.plotting.legend import Legend
from gui.presentation.slide_text import SlideEquation, SlideHeading
from gui.presentation.sliders import SceneSliderPanel
from gui.runtime.exceptions import catch_exceptions
from gui.store.layouts import ViewRects, compute_tiled_view_rects, get_view_rects
from gui.store.store import Store
from gui.style import theme
from gui.style.theme import to_qcolor
from gui.views.view_grid import ViewContainer
from gui.widgets.box_layouts import STRETCH, make_hbox, wrap_layout_in_widget
from gui.widgets.buttons import Button, ButtonStyle

# Scale on a 1280 × 720 screen, by view count. The window's 12-pixel font becomes 20, 18, 15 or 14 pixels.
_SCALE_BY_VIEW_COUNT = {1: 1.7, 2: 1.5, 3: 1.25}
_MIN_SCALE, _MAX_MULTI_VIEW_ZOOM = 1.15, 1.1
_SIDE_MARGIN, _TOP_MARGIN, _BOTTOM_MARGIN, _SLIDER_ROW_HEIGHT = 48, 26, 14, 58
# A card's padding, which is offset so that its content aligns with the title.
_CARD_LEFT_PADDING, _CARD_RIGHT_PADDING = 18, 12


def get_scene_view_rects(scene: Scene) -> ViewRects:
    """Return the layout rectangle of each view of `scene`, keyed by view name."""
    return compute_tiled_view_rects(scene.views) if scene.views else get_view_rects(scene.state)


class _SlideViewContainer(ViewContainer):
    def get_or_create_view(self, name: str) -> Card:
        """Return the view called `name`, switched to presentation mode."""
        if not (view := super().get_or_create_view(name)).is_presentation_mode:
            view.enter_presentation_mode()
            view.caption.apply_body_text_style()
            for legend in view.findChildren(Legend):
                legend.is_presentation_mode = True
            if layout := view.layout():
                layout.setContentsMargins(_CARD_LEFT_PADDING, 4, _CARD_RIGHT_PADDING, 0)
        return view


class Slide(QWidget):
    """A scene laid out at the main window's widget sizes, and scaled up to fill the screen when painted."""

    def __init__(self, store: Store) -> None:
        super().__init__()
        self.store = store
        store.set_row_labels_shown(False)
        self._scene = Scene(store.state)
        self._layout_rects: ViewRects = {}
        self.heading, self.equation = SlideHeading(), SlideEquation(store)
        # A scaled `QGraphicsProxyWidget` cannot contain an OpenGL widget.
        self.view_grid, self.slider_panel = _SlideViewContainer(store, use_gl=False), SceneSliderPanel(store)
        for widget in (self.heading, self.view_grid, self.slider_panel, self.equation):
            widget.setParent(self)
        self._button_bar: QWidget | None = None
        self._theme = theme.current
        store.changed.connect(self._repaint_if_theme_changed)

    def set_scene(self, scene: Scene, index: int, scene_count: int) -> None:
        """Display `scene`. The caller must apply the scene's state to the store, and then call
        `lay_out_for_size_and_return_scale`.
        """
        self._scene = scene
        heading = self.heading
        heading.title, heading.caption, heading.scene_index, heading.scene_count = (
            scene.title,
            scene.caption,
            index,
            scene_count,
        )
        heading.setAccessibleName(f"{scene.title}. {scene.caption}")
        self.equation.footer = scene.footer
        self._layout_rects = get_scene_view_rects(scene)
        # Hide outgoing views now, so that they do not draw the next scene's data.
        self.view_grid.arrange_views(
            {
                name: layout_rect
                for name, layout_rect in self._layout_rects.items()
                if self.view_grid.is_view_visible(name)
            }
        )
        # The projection view has its own score, the residual norm.
        self.slider_panel.set_scene(scene, has_score="geometry" not in self._layout_rects)
        self.slider_panel.setVisible(bool(scene.sliders))

    def add_navigation_button_bar(self, buttons: Mapping[str, Callable[[], object]]) -> None:
        self.buttons = {
            label: Button(label, tooltip=label, button_style=ButtonStyle.CHIP).connect_click(callback)
            for label, callback in buttons.items()
        }
        *navigation_buttons, exit_button = self.buttons.values()
        self._button_bar = wrap_layout_in_widget(make_hbox(exit_button, STRETCH, *navigation_buttons))
        self._button_bar.setParent(self)
        self._button_bar.show()

    def preload_views(self, scene: Scene) -> None:
        """Create the views of `scene` in advance."""
        for name in get_scene_view_rects(scene):
            self.view_grid.get_or_create_view(name)

    def has_same_layout(self, scene: Scene) -> bool:
        current_scene = self._scene
        return (get_scene_view_rects(scene), scene.footer, scene.sliders) == (
            self._layout_rects,
            current_scene.footer,
            current_scene.sliders,
        )

    def lay_out_for_size_and_return_scale(self, size: QSize, zoom: float = 1.0) -> float:
        """Lay out the slide for an image of `size`, and return the scale factor to paint it with."""
        base_scale = _SCALE_BY_VIEW_COUNT.get(len(self._layout_rects), _MIN_SCALE)
        # With several views, a higher zoom would let the text displace the plots.
        zoomed_scale = base_scale * min(zoom, _MAX_MULTI_VIEW_ZOOM if len(self._layout_rects) > 1 else zoom)
        scale = zoomed_scale * min(size.width() / 1280, size.height() / 720)
        self.heading.scale = self.equation.scale = zoom / zoomed_scale
        self.resize(-int(-size.width() // scale), -int(-size.height() // scale))
        self._layout_children()
        self.view_grid.arrange_views(self._layout_rects)
        for view in self.view_grid.visible_views:
            view.title.setVisible(len(self._layout_rects) > 1 or not self._scene.title)
        self.update()
        return scale

    @catch_exceptions
    def resizeEvent(self, event: QResizeEvent) -> None:
        self._layout_children()

    @catch_exceptions
    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(event.rect(), to_qcolor(theme.current.card))

    def _layout_children(self) -> None:
        text_scale = self.heading.scale
        side, top, bottom = (
            round(text_scale * length) for length in (_SIDE_MARGIN, _TOP_MARGIN, _BOTTOM_MARGIN)
        )
        content_rect = self.rect().adjusted(side, top, -side, -bottom)
        if self._button_bar:
            content_rect.setBottom(content_rect.bottom() - 28)
            self._button_bar.setGeometry(
                content_rect.left(), content_rect.bottom() + 3, content_rect.width(), 26
            )
        heading_height = round(text_scale * self.heading.compute_height(content_rect.width() / text_scale))
        equation_height = round(text_scale * self.equation.preferred_height)
        self.heading.setGeometry(QRect(content_rect.topLeft(), QSize(content_rect.width(), heading_height)))
        self.equation.setGeometry(
            content_rect.left(),
            content_rect.bottom() + 1 - equation_height,
            content_rect.width(),
            equation_height,
        )
        body_rect = content_rect.adjusted(0, heading_height, 0, -equation_height)
        # Sliders go below the views if width is scarce: with several views, or an aspect ratio under 1.5.
        slider_count, is_narrow = len(self._scene.sliders), self.width() < 1.5 * self.height()
        has_multiple_plots = len(self._layout_rects) > 1 or "beliefs" in self._layout_rects
        is_horizontal = (
            (is_narrow or has_multiple_plots)
            if slider_count == 1
            else (is_narrow and has_multiple_plots and slider_count < 4)
        )
        slider_rect = body_rect
        if self._scene.sliders and is_horizontal:
            slider_rect = body_rect.adjusted(0, body_rect.height() - _SLIDER_ROW_HEIGHT, 0, 0)
            body_rect.setBottom(slider_rect.top() - 4)
        elif self._scene.sliders:
            slider_rect = body_rect.adjusted(
                body_rect.width() - self.slider_panel.sizeHint().width(), 0, 0, 0
            )
            body_rect.setRight(slider_rect.left() - 10 - _CARD_RIGHT_PADDING)
        self.slider_panel.setGeometry(slider_rect)
        self.slider_panel.set_horizontal(is_horizontal)
        self.view_grid.setGeometry(body_rect.adjusted(-_CARD_LEFT_PADDING, 0, _CARD_RIGHT_PADDING, 0))

    def _repaint_if_theme_changed(self) -> None:
        if theme.current is not self._theme:
            self._theme = theme.current
            self.update()
