"""Colours and fonts. Orange is the user's guess, blue is the best fit, and the rest is grey."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import cache, lru_cache

from PySide6.QtGui import QColor, QFont, QFontDatabase, QPalette
from PySide6.QtWidgets import QApplication, QWidget

import resources


@dataclass(frozen=True, eq=False)
class Theme:
    window: str
    card: str
    well: str
    grid: str
    floor: str
    text: str
    muted: str
    axis: str
    data: str
    guess: str
    best: str
    truth: str
    above: str
    below: str
    selection: str
    notice: str
    # The density surface's colour ramp, from its tails to its mode.
    density_colors: tuple[str, ...]
    # Colours by category level, which differ from each other and from `guess` with any colour vision.
    level_colors: tuple[str, ...]
    # The ramp that colours points by a number, from low to high.
    value_colors: tuple[str, ...]
    # The ramp of a loss surface, from its minimum to its rim.
    loss_colors: tuple[str, ...]
    is_dark: bool = False
    # The notation is part of the theme, so that caches keyed by theme are invalidated when it changes.
    is_measurement: bool = False


LIGHT = Theme(
    *("#F3F4F7", "#FFFFFF", "#E6E8EE", "#E9EBF0", "#F9FAFC"),
    *("#171B26", "#586072", "#868E9F", "#232938"),
    *("#BF4A06", "#1F5BE0", "#5E158C", "#B33A8B", "#19966A", "#FFDF3D", "#FFF4CC"),
    density_colors=("#FFDFBD", "#FFC489", "#FDA553", "#F5822A", "#E5620F"),
    level_colors=("#07AE8D", "#6935E2", "#97126A", "#3185F8", "#87A54E", "#0D0657", "#143D28", "#957CA3"),
    value_colors=("#A5CE30", "#35B779", "#26828E", "#3E4989", "#440154"),
    loss_colors=("#2E9C9E", "#6CC7B4", "#B4E4C4", "#ECF7D6"),
)
DARK = Theme(
    *("#0C0F16", "#151A24", "#252C3B", "#252C3A", "#191F2B"),
    *("#EEF1F7", "#9EA8BC", "#667087", "#EEF1F7"),
    *("#FFA23E", "#62A0FF", "#8250FF", "#F058AA", "#35E0A1", "#FFF07A", "#332D14"),
    density_colors=("#8A3216", "#D2541A", "#F97C1E", "#FF9F2E", "#FFC257"),
    level_colors=("#35E4C4", "#BC7EFF", "#E0015E", "#ABD1FF", "#EBF8A2", "#5156FA", "#226F51", "#7D879C"),
    value_colors=("#8450C0", "#4F74C8", "#26A0A8", "#4FCF78", "#F4EE5A"),
    loss_colors=("#0E2C3C", "#14566A", "#278C8C", "#6CCBAC"),
    is_dark=True,
)
THEMES = {"light": LIGHT, "dark": DARK}
COOLWARM = ("#3B4CC0", "#8DB0FE", "#DDDDDD", "#F49A7B", "#B40426")

# Read at paint time by every custom-painted widget.
current = LIGHT


@dataclass(frozen=True)
class FontSpec:
    """A font description. `size` is in pixels."""

    size: int
    weight: int = 400
    is_math: bool = False
    # Fixed-width digits, so that a changing number does not shift adjacent text.
    is_tabular: bool = False


CAPTION = FontSpec(12)
CONTROL = FontSpec(13)
STRONG = FontSpec(13, 500)
TITLE = FontSpec(15, 600)

_STYLE_SHEET = """
QWidget {{ color: {text}; }}
QLabel[tone="muted"] {{ color: {muted}; }}
QFrame#card {{ background: {card}; border-radius: 12px; }}
QFrame#notice {{ background: {notice}; border-radius: 10px; }}
QFrame#popover {{ background: {card}; border: 1px solid {axis}; }}
QLineEdit, QComboBox, QPlainTextEdit {{
    background: {card}; border: 1px solid {well}; border-radius: 6px; padding: 0 6px; min-height: 24px;
    selection-background-color: {best}; selection-color: {card};
}}
QLineEdit:focus, QPlainTextEdit:focus, QComboBox:focus {{ border-color: {text}; }}
QComboBox:disabled, QLineEdit:disabled {{ color: {axis}; }}
QComboBox::drop-down {{ border: none; width: 20px; }}
QScrollArea, QScrollArea > QWidget > QWidget {{ background: transparent; border: none; }}
QScrollBar {{ background: transparent; margin: 0; }}
QScrollBar:vertical {{ width: 10px; }}
QScrollBar:horizontal {{ height: 10px; }}
QScrollBar::handle {{ background: {axis}; border-radius: 3px; margin: 2px; }}
QScrollBar:focus {{ border: 1px solid {muted}; border-radius: 4px; }}
QScrollBar::handle:vertical {{ min-height: 28px; }}
QScrollBar::handle:horizontal {{ min-width: 28px; }}
QScrollBar::add-line, QScrollBar::sub-line {{ width: 0; height: 0; }}
QScrollBar::add-page, QScrollBar::sub-page {{ background: none; }}
QAbstractItemView {{
    background: {card}; border: none; outline: none; gridline-color: {grid};
    selection-background-color: {well}; selection-color: {text};
}}
QComboBox QAbstractItemView {{ border: 1px solid {axis}; }}
QListView::item {{ min-height: 26px; }}
QHeaderView::section, QTableCornerButton::section {{
    background: {card}; color: {muted}; border: none; border-bottom: 1px solid {grid}; padding: 3px 8px;
}}
QMenu {{ background: {card}; border: 1px solid {axis}; padding: 5px; menu-scrollable: 1; }}
QMenu::item {{ padding: 6px 22px 6px 14px; border-radius: 5px; }}
QMenu::item:selected {{ background: {well}; }}
QMenu::item:disabled {{ color: {axis}; }}
QMenu::separator {{ height: 1px; background: {well}; margin: 5px 8px; }}
QToolTip {{ background: {text}; color: {card}; border: none; padding: 5px 7px; }}
QDialogButtonBox {{ dialogbuttonbox-buttons-have-icons: 0; }}
QProgressBar {{ background: {well}; border: none; border-radius: 3px; max-height: 6px; }}
QProgressBar::chunk {{ background: {muted}; border-radius: 3px; }}
"""


def install_fonts_and_style(app: QApplication) -> None:
    for path in (resources.RESOURCE_DIRECTORY / "fonts").glob("*.[ot]tf"):
        QFontDatabase.addApplicationFont(str(path))
    app.setStyle("Fusion")
    app.setFont(to_qfont(CONTROL))


def apply_theme(app: QApplication | QWidget, theme: Theme) -> None:
    global current
    current = replace(theme, is_measurement=current.is_measurement)
    palette = QPalette(to_qcolor(theme.well), to_qcolor(theme.window))
    role = QPalette.ColorRole
    for color, roles in {
        theme.card: (role.Base, role.HighlightedText),
        theme.text: (role.WindowText, role.Text, role.ButtonText),
        theme.muted: (role.PlaceholderText,),
        theme.best: (role.Highlight, role.Link),
    }.items():
        for color_role in roles:
            palette.setColor(color_role, to_qcolor(color))
    app.setPalette(palette)
    # Replacing one style sheet directly makes Qt restyle a widget once per ancestor.
    app.setStyleSheet("")
    app.setStyleSheet(_STYLE_SHEET.format(**asdict(theme)))


def set_measurement_notation(is_measurement: bool) -> None:
    global current
    if is_measurement != current.is_measurement:
        current = replace(current, is_measurement=is_measurement)


@contextmanager
def use_theme_temporarily(theme: Theme) -> Iterator[None]:
    """Make `theme` current for offscreen drawing, and restore the window's theme on exit."""
    global current
    previous, current = current, theme
    try:
        yield
    finally:
        current = previous


@cache
def to_qfont(style: FontSpec) -> QFont:
    font = QFont()
    font.setFamilies(["STIX Two Math", "Inter"] if style.is_math else ["Inter", "STIX Two Math"])
    font.setPixelSize(style.size)
    font.setWeight(QFont.Weight(style.weight))
    font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
    font.setStyleStrategy(QFont.StyleStrategy.NoSubpixelAntialias)
    # Inter would turn the x in "2x4" into a times sign, and "->" into an arrow.
    font.setFeature(QFont.Tag("calt"), 0)
    if style.is_tabular:
        font.setFeature(QFont.Tag("tnum"), 1)
    return font


@lru_cache(maxsize=512)
def to_qcolor(hex_color: str, alpha: float = 1.0) -> QColor:
    color = QColor(hex_color)
    color.setAlphaF(alpha)
    return color
