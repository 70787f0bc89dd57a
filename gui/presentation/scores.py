"""The NLL or RSS of the guess and of the best fit, for the audience to compare."""

from PySide6.QtWidgets import QWidget

from core.workspace.snapshot import Snapshot
from core.workspace.state import Cue, Footer, Scene
from gui.panels.readouts import build_guess_vs_best_fit_readouts
from gui.rendering import text
from gui.style import theme
from gui.style.theme import FontSpec
from gui.widgets.box_layouts import STRETCH, make_vbox
from gui.widgets.labels import TextLabel

_FONT = FontSpec(13, 500, is_tabular=True)


class ScorePanel(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.guess_label, self.best_label = TextLabel(style=_FONT), TextLabel(style=_FONT)
        self.setLayout(make_vbox(STRETCH, self.guess_label, self.best_label, STRETCH, spacing=2))
        # A fixed size keeps the sliders in position when the number of digits changes.
        self.setFixedSize(round(text.measure_string_width("●  Your guess: NLL −0000.0", _FONT)), 40)

    def show_guess_and_best_fit_scores(self, snapshot: Snapshot, scene: Scene, is_enabled: bool) -> None:
        readouts_by_name = (
            {readout.name: readout for readout in build_guess_vs_best_fit_readouts(snapshot)}
            if is_enabled
            else {}
        )
        score = (scene.footer is Footer.RSS and readouts_by_name.get("RSS")) or readouts_by_name.get("NLL")
        # A scene with other cues may precede the introduction of the NLL.
        is_guessing = snapshot.state.display.best_fit or Cue.REVEAL in scene.cues or not scene.cues
        has_guess_score = (
            is_guessing and not snapshot.shows_best_fit_only and scene.footer not in (Footer.RSS, Footer.NLL)
        )
        self.guess_label.setText(
            f"●  Your guess: {score.name} {score.value}" if score and has_guess_score else " "
        )
        self.best_label.setText(
            f"◆  Best fit: {score.name} {score.best_value}" if score and score.best_value else " "
        )
        self.guess_label.color, self.best_label.color = theme.current.guess, theme.current.best
