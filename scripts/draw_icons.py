"""Render assets/icon.svg into the icon formats that desktops need. Run it after changing the drawing."""

from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage, QPainter
from PySide6.QtSvg import QSvgRenderer

from tilesam import assets


def render(side: int) -> Image.Image:
    canvas = QImage(side, side, QImage.Format.Format_RGBA8888)
    canvas.fill(Qt.GlobalColor.transparent)
    with QPainter(canvas) as painter:
        QSvgRenderer(str(assets.ICON_SVG)).render(painter)
    return Image.frombytes("RGBA", (side, side), bytes(canvas.constBits()))


if __name__ == "__main__":
    render(256).save(assets.ICON_PNG, optimize=True)
    render(256).save(assets.ICON_WINDOWS)
    render(1024).save(assets.ICON_MACOS)
