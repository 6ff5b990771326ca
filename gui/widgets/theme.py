"""The look of the window: a light and a dark palette, one style sheet, and icons that follow them."""

from dataclasses import asdict, dataclass
from importlib.resources import files
from string import Template

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QColor, QIcon, QIconEngine, QPainter, QPalette, QPixmap
from PySide6.QtWidgets import QApplication

from tilesam import assets
from tilesam.gui.widgets import icon_font

APPEARANCES = ("system", "light", "dark")

SELECTION = QColor("#2f8cff")
INCLUDE = QColor("#1fb866")
EXCLUDE = QColor("#f0453a")
UNREVIEWED = QColor("#ffc233")


@dataclass(frozen=True)
class Colours:
    window: str
    card: str
    backdrop: str
    line: str
    hover: str
    text: str
    dim: str
    disabled: str
    accent: str
    accent_hover: str
    accent_wash: str
    warning: str
    error: str


LIGHT = Colours(
    window="#f9fafb",
    card="#ffffff",
    backdrop="#e8eaee",
    line="#d9dce2",
    hover="#eceef2",
    text="#1c2027",
    dim="#626a77",
    disabled="#b0b5be",
    accent="#1f6fe5",
    accent_hover="#195fc7",
    accent_wash="#dfeafc",
    warning="#b26a00",
    error="#cf3227",
)
DARK = Colours(
    window="#202329",
    card="#2a2e36",
    backdrop="#141619",
    line="#373c46",
    hover="#323741",
    text="#e9ebef",
    dim="#9ba3b0",
    disabled="#5b626e",
    accent="#2f7df0",
    accent_hover="#4a8ff5",
    accent_wash="#243b5e",
    warning="#f0b14a",
    error="#ff7469",
)


def colours() -> Colours:
    return DARK if QApplication.palette().window().color().lightness() < 128 else LIGHT


def apply(appearance: str) -> None:
    """Give the whole application one of `APPEARANCES`."""
    app = QApplication.instance()
    assert isinstance(app, QApplication)
    system_is_dark = app.styleHints().colorScheme() == Qt.ColorScheme.Dark
    scheme = DARK if appearance == "dark" or (appearance == "system" and system_is_dark) else LIGHT
    if not app.styleSheet():
        app.setStyle("Fusion")
    app.setPalette(_palette(scheme))
    sheet = Template(files("tilesam.gui.widgets").joinpath("theme.qss").read_text(encoding="utf-8"))
    marks = {name: path.as_posix() for name, path in assets.CONTROL_MARKS.items()}
    app.setStyleSheet(sheet.substitute(asdict(scheme) | marks))


def _palette(scheme: Colours) -> QPalette:
    palette = QPalette(QColor(scheme.card), QColor(scheme.window))
    role = QPalette.ColorRole
    for roles, colour in [
        ((role.Base, role.ToolTipBase), scheme.card),
        ((role.AlternateBase,), scheme.hover),
        ((role.Mid,), scheme.line),
        ((role.WindowText, role.Text, role.ButtonText, role.ToolTipText), scheme.text),
        ((role.PlaceholderText,), scheme.dim),
        ((role.Highlight, role.Accent, role.Link), scheme.accent),
        ((role.HighlightedText,), "#ffffff"),
    ]:
        for each in roles:
            palette.setColor(each, QColor(colour))
    for each in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, QColor(scheme.disabled))
    return palette


def icon(name: str, colour: str = "text") -> QIcon:
    """A Phosphor icon, such as "ph.eraser". `colour` is a field of `Colours` or a fixed colour such as "white"."""
    return QIcon(_ThemedIcon(name, colour))


class _ThemedIcon(QIconEngine):
    """Looks its colour up when it is painted, so a change of theme needs no new icons."""

    def __init__(self, name: str, colour: str) -> None:
        super().__init__()
        self._name, self._colour = name, colour

    def paint(self, painter: QPainter, rect: QRect, mode: QIcon.Mode, state: QIcon.State) -> None:
        colour = "disabled" if mode == QIcon.Mode.Disabled else self._colour
        icon_font.paint(painter, rect, self._name, getattr(colours(), colour, colour))

    def pixmap(self, size: QSize, mode: QIcon.Mode, state: QIcon.State) -> QPixmap:
        pixmap = QPixmap(size)
        pixmap.fill(Qt.GlobalColor.transparent)
        with QPainter(pixmap) as painter:
            self.paint(painter, pixmap.rect(), mode, state)
        return pixmap

    def clone(self) -> "_ThemedIcon":
        return _ThemedIcon(self._name, self._colour)
