"""An image file -> `Raster`. The libraries recognise the format; the file's name only words the refusals."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import BinaryIO

import numpy as np
from PIL import Image, PngImagePlugin, UnidentifiedImageError

from tilesam.core.errors import InputError, TileSamError
from tilesam.core.files import cause
from tilesam.core.images.pillow_raster import applied_orientation, exif_orientation, from_pillow
from tilesam.core.images.raster import (
    MAX_PIXELS,
    Header,
    Raster,
    check_size,
    upright_size,
)
from tilesam.core.images.unusual import jpeg_without_end, unusual_bmp
from tilesam.core.images.values import Values, checked_number

IMAGE_SUFFIXES = frozenset(
    ".avif .bmp .gif .heic .heif .hif .jfif .jp2 .jpe .jpeg .jpg .pbm .pgm .png .ppm .tif .tiff .webp".split()  # noqa: SIM905
)

# Named, because some of Pillow's other plugins start outside programs. TIFF goes to tifffile first.
_PILLOW_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP", "AVIF", "HEIF", "JPEG2000")


def decode(stream: BinaryIO, name: str) -> Raster:
    with explained(name):
        image = open_with_pillow(stream, name)
        if image is None:
            from tilesam.core.images.tiff import decode_tiff

            return decode_tiff(stream, name)
        return _decode_frame(stream, image, name)


def decode_values(stream: BinaryIO, name: str, page: int | None) -> Values:
    with explained(name):
        image = open_with_pillow(stream, name)
        if image is None:
            from tilesam.core.images.tiff_stack import tiff_values

            return tiff_values(stream, name, page or 0)
        if page is not None:
            size = image.size
            image.seek(checked_number(page, _frame_count(image), "page", name))
            if image.size != size:
                raise InputError(f"Page {page + 1} of {name} has another size than its main picture.")
        return Values.of(_decode_frame(stream, image, name))


def decode_header(stream: BinaryIO, name: str) -> Header:
    with explained(name):
        image = open_with_pillow(stream, name)
        if image is None:
            from tilesam.core.images.tiff import tiff_header

            return tiff_header(stream, name)
        is_simple = image.mode in ("L", "P", "RGB") and not image.has_transparency_data and not _is_deep_png(image)
        kind = "JPEG" if image.format == "MPO" else str(image.format)
        orientation = exif_orientation(image)
        size = upright_size(image.size, orientation)
        return Header(size, applied_orientation(image) or orientation, kind, is_simple and kind in ("JPEG", "PNG"))


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Turns a decoder's failure into one sentence. On damaged data, decoders raise exceptions of every type."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"PIL\.")
            yield
    except TileSamError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(f"{name} is past the limit of {MAX_PIXELS // 10**6} megapixels.") from error
    except MemoryError as error:
        raise InputError(f"Cannot open {name}: {cause(error)}.") from error
    except ImportError as error:
        raise InputError(f"Cannot open {name}, as a library did not load ({error}); install TileSAM again.") from error
    except Exception as error:
        raise InputError(f"{name} is damaged or cut short ({cause(error)}).") from error


def open_with_pillow(stream: BinaryIO, name: str) -> Image.Image | None:
    """The image with only its header read, or None if it is not one of Pillow's share of the formats."""
    _prepare_pillow()
    try:
        image = Image.open(stream, formats=_PILLOW_FORMATS)
    except UnidentifiedImageError:
        stream.seek(0)
        return None
    except OSError as error:
        if not str(error).startswith("Unsupported BMP"):
            raise
        return unusual_bmp(stream, name, error)
    check_size(image.size, name)
    return image


@cache
def _prepare_pillow() -> None:
    import pi_heif

    pi_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
    # Photo editors leave megabytes of history in a PNG's text chunks.
    PngImagePlugin.MAX_TEXT_CHUNK = max(PngImagePlugin.MAX_TEXT_CHUNK, PngImagePlugin.MAX_TEXT_MEMORY)
    if Image.MAX_IMAGE_PIXELS is not None:
        Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


def _is_deep_png(image: Image.Image) -> bool:
    return image.format == "PNG" and any(";16" in str(tile.args) for tile in getattr(image, "tile", ()))


def _deep_png(stream: BinaryIO, image: Image.Image) -> Raster:
    """Pillow would keep only the high byte of 16-bit colour, which leaves 12-bit data nearly black."""
    from imagecodecs import png_decode

    orientation = exif_orientation(image)
    stream.seek(0)
    samples = np.atleast_3d(png_decode(stream.read()))
    return Raster(samples, "grey" if samples.shape[2] < 3 else "rgb", image.info.get("icc_profile"), orientation)


def _decode_frame(stream: BinaryIO, image: Image.Image, name: str) -> Raster:
    frames, frame = _frame_count(image), image.tell()
    notes = (f"{name} has {frames} frames; frame {frame + 1} is used.",) if frames > 1 else ()
    try:
        raster = _deep_png(stream, image) if _is_deep_png(image) and not frame else from_pillow(image)
    except OSError:
        if image.format != "JPEG" or (whole := jpeg_without_end(stream)) is None:
            raise
        raster = from_pillow(whole)
    return replace(raster, notes=notes, page=frame, pages=frames)


def _frame_count(image: Image.Image) -> int:
    if image.format == "MPO":
        # Cameras store previews and gain maps as further frames, which nobody thinks of as pictures.
        entries = getattr(image, "mpinfo", {}).get(0xB002, ())
        if not any(entry["Attribute"]["MPType"].startswith("Multi-Frame") for entry in entries):
            return 1
    return int(getattr(image, "n_frames", 1))
