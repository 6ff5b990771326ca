"""Draws the Phosphor icons from QtAwesome's font. Its code is not imported, as that adds a fifth of a second."""

import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QFont, QFontDatabase, QPainter

# Of the icon's height. The rest is room for what overhangs.
_GLYPH_SHARE = 0.875


def paint(painter: QPainter, rect: QRect, name: str, colour: str) -> None:
    font = QFont(_family())
    font.setPixelSize(max(round(_GLYPH_SHARE * rect.height()), 1))
    painter.save()
    painter.setFont(font)
    painter.setPen(QColor(colour))
    painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, chr(int(code_points()[name.removeprefix("ph.")], 16)))
    painter.restore()


@cache
def code_points() -> dict[str, str]:
    """In hexadecimal, by the icon's name."""
    found: dict[str, str] = json.loads(_file("phosphor-charmap*.json").read_bytes())
    return found


@cache
def _family() -> str:
    number = QFontDatabase.addApplicationFontFromData(_file("phosphor*.ttf").read_bytes())
    return QFontDatabase.applicationFontFamilies(number)[0]


def _file(pattern: str) -> Path:
    package = find_spec("qtawesome")
    if not (package and package.origin and (files := sorted(Path(package.origin).with_name("fonts").glob(pattern)))):
        raise ImportError("qtawesome's Phosphor font is missing")
    return files[-1]
