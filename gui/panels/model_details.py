"""The parts of the model that are not terms, for a side bar that has no sliders."""

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QWidget

from core.model.expression import format_expression
from gui.panels.noise_panel import NoisePanel
from gui.panels.scale_button import ScaleButton
from gui.store.store import Store
from gui.widgets.box_layouts import STRETCH, make_hbox, make_vbox
from gui.widgets.buttons import Button, ButtonStyle
from gui.widgets.labels import make_caption_label


class ModelDetails(QWidget):
    def __init__(self, store: Store, builder_action: QAction) -> None:
        super().__init__()
        self._store = store
        self.noise_button = Button(
            "Noise", tooltip="Choose the noise and the notation, or fix σ = 1", trailing_icon="down"
        ).connect_click(self._open_noise_panel)
        self.noise_panel: NoisePanel | None = None
        self.scale_button = ScaleButton(store)
        self.weights_label = make_caption_label()
        self.builder_button = Button("Curves, cross terms, formula…", button_style=ButtonStyle.CHIP)
        self.builder_button.bind_action(builder_action)
        noise_row = make_hbox(make_caption_label("Noise"), self.noise_button, STRETCH, spacing=2)
        self.setLayout(
            make_vbox(noise_row, self.scale_button, self.weights_label, self.builder_button, spacing=8)
        )

    def sync_controls_with_state(self) -> None:
        state = self._store.state
        self.noise_button.set_label_and_icon(state.noise.distribution.title)
        self.scale_button.sync_label_with_state()
        self.weights_label.setVisible(state.model.weights is not None)
        if state.model.weights is not None:
            self.weights_label.setText(f"Weights  {format_expression(state.model.weights)}")

    def _open_noise_panel(self) -> None:
        self.noise_panel = self.noise_panel or NoisePanel(self._store, self)
        self.noise_panel.sync_controls_with_state()
        self.noise_panel.open_below_button(self.noise_button)
