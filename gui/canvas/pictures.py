"""Arrays as pictures at the resolution of the screen. Everything here may run on any thread."""

import math
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPoint, QRectF
from PySide6.QtGui import QBrush, QColor, QImage, QPainter, qRgba

from tilesam.gui.canvas.viewport import Patch

Pixels = NDArray[np.uint8]

PIXELS_SHOW_AT = 4
"""From this zoom on the user is judging single pixels, which smoothing would hide."""

_FORMATS = {
    1: QImage.Format.Format_Indexed8,
    3: QImage.Format.Format_RGB888,
    4: QImage.Format.Format_RGBA8888_Premultiplied,
}
_SMALLEST_LEVEL = 512
_OUTLINE_ROOM = 4


def to_qimage(pixels: Pixels, palette: list[int] | None = None) -> QImage:
    """A copy of RGB, premultiplied RGBA or (with a palette) indexed pixels, in the format that Qt draws fastest."""
    pixels = np.ascontiguousarray(pixels)
    height, width = pixels.shape[:2]
    channels = pixels.shape[2] if pixels.ndim == 3 else 1
    image = QImage(pixels.data, width, height, width * channels, _FORMATS[channels])
    if palette:
        image.setColorTable(palette)
    return image.convertToFormat(QImage.Format.Format_ARGB32_Premultiplied)


def premultiplied(rgba: Pixels) -> Pixels:
    return np.asarray(cv2.cvtColor(rgba, cv2.COLOR_RGBA2mRGBA), np.uint8)


def checkerboard(dark: bool = False) -> QBrush:
    tile = QImage(16, 16, QImage.Format.Format_RGB32)
    tile.fill(QColor("#3a3e46" if dark else "#ffffff"))
    with QPainter(tile) as painter:
        for corner in (0, 8):
            painter.fillRect(corner, corner, 8, 8, QColor("#2c3037" if dark else "#dfe2e7"))
    return QBrush(tile)


def _resized(pixels: Pixels, size: tuple[int, int], method: int) -> Pixels:
    return np.asarray(cv2.resize(pixels, size, interpolation=method), np.uint8)


class Pyramid:
    """A photo at full size, half size and so on, so that any view of it costs about one screenful of work."""

    def __init__(self, pixels: Pixels) -> None:
        """`pixels` are RGB, or RGBA with the colours multiplied by alpha."""
        self.size = width, height = pixels.shape[1], pixels.shape[0]
        self.transparent = pixels.shape[2] == 4
        self._levels = [pixels]
        while max(width, height) > _SMALLEST_LEVEL:
            # An odd last row is left out: halving exactly is many times faster, and the error is under a pixel.
            even = self._levels[-1][: height - height % 2 or 1, : width - width % 2 or 1]
            width, height = width // 2 or 1, height // 2 or 1
            self._levels.append(_resized(even, (width, height), cv2.INTER_AREA))

    def pixels(self, patch: Patch) -> Pixels:
        density = min(patch.density)
        level = min(max(math.floor(-math.log2(density)), 0), len(self._levels) - 1)
        height, width = self._levels[level].shape[:2]
        x0, y0, x1, y1 = (edge >> level for edge in patch.region)
        x0, y0 = min(x0, width - 1), min(y0, height - 1)
        method = cv2.INTER_NEAREST_EXACT if density >= PIXELS_SHOW_AT else cv2.INTER_LINEAR
        if density * (1 << level) < 0.5:
            method = cv2.INTER_AREA
        return _resized(self._levels[level][y0 : max(y1, y0 + 1), x0 : max(x1, x0 + 1)], patch.size, method)


@dataclass(frozen=True)
class Stencil:
    """Which device pixels of a patch lie inside a mask. `inside` starts at (`left`, `top`) of the patch."""

    inside: NDArray[np.bool_]
    left: int = 0
    top: int = 0


@dataclass(frozen=True)
class Style:
    """How a mask looks: its colour as 0xRRGGBB, the opacity of its inside, and whether its outline has a white core."""

    colour: int
    fill: float
    bright: bool = False


@dataclass(frozen=True)
class Overlay:
    """A picture to lay over the photo. `corner` is its place in the patch, and `area` its place in the image."""

    image: QImage
    corner: QPoint
    area: QRectF


def outlined(stencil: Stencil, patch: Patch, style: Style, ratio: float) -> Overlay | None:
    """A translucent mask with a smooth outline, or None when nothing of it is in view.

    Blurring the mask leaves 255 inside, 0 outside and the values between along the edge, so one palette draws all.
    """
    inside = stencil.inside.view(np.uint8)
    x, y, width, height = cv2.boundingRect(inside) if inside.size else (0, 0, 0, 0)
    if not width:
        return None
    left, top = stencil.left + x, stencil.top + y
    # No room is added at the edge of the view, where the mask may go on and an outline would be false.
    before_x, before_y = min(_OUTLINE_ROOM, left), min(_OUTLINE_ROOM, top)
    after_x, after_y = (
        min(_OUTLINE_ROOM, patch.size[0] - left - width),
        min(_OUTLINE_ROOM, patch.size[1] - top - height),
    )
    solid = np.pad(inside[y : y + height, x : x + width] * np.uint8(255), ((before_y, after_y), (before_x, after_x)))
    kernel = 3 if ratio < 1.5 else 5
    blurred = cv2.GaussianBlur(solid, (kernel, kernel), 0, borderType=cv2.BORDER_REPLICATE)
    image = to_qimage(np.asarray(blurred, np.uint8), _palette(style))
    corner = QPoint(left - before_x, top - before_y)
    return Overlay(image, corner, patch.area_of(corner.x(), corner.y(), image.width(), image.height()))


@lru_cache(maxsize=512)
def _palette(style: Style) -> list[int]:
    colour = QColor(style.colour).getRgb()[:3]  # type: ignore[index]
    levels = np.arange(256)
    opacity = np.interp(levels, [0, 80, 190, 255], [0, 255, 255, 255 * style.fill])
    whiteness = np.interp(levels, [70, 140, 200, 255], [0, 1, 1, 0]) * style.bright
    red, green, blue = (part + (255 - part) * whiteness for part in colour)
    return [qRgba(*map(int, entry)) for entry in zip(red, green, blue, opacity, strict=True)]
