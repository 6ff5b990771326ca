"""Finding the images in a folder, and their thumbnails."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from tilesam.core.errors import InputError
from tilesam.core.files import StrPath, cause, open_input
from tilesam.core.images.camera_raw import RAW_SUFFIXES
from tilesam.core.images.decode import IMAGE_SUFFIXES, explained, open_with_pillow
from tilesam.core.images.photo import as_photo, open_image
from tilesam.core.outputs import is_output_folder
from tilesam.core.progress import OnProgress, Progress, reporting, unwatched

_DIGITS = re.compile("([0-9]+)")

# Folders that data sets keep their masks in. JPEGs there are still images, unless `images` lies beside `masks`.
_MASK_FOLDER = re.compile(
    r"(.*[_\-. ])?(masks?|labels?|gt|ground[_\- ]?truths?|annotations?|anns?|trimaps?|panoptic|pixelmaps)([_\-. ].*)?"
    r"|segmentations?(class|object)?(aug|png)?|gt(fine|coarse)"
)
# A mask beside its image, as Roboflow and Cellpose name them.
_MASK_FILE = re.compile(r"(.+?)(?:_cp)?_masks?\.(?:png|tiff?)")
_PHOTO_SUFFIXES = frozenset({".jpg", ".jpeg", ".heic", ".heif"})
# Exports from before there was a manifest.
_EXPORT_FOLDER = re.compile("export-(coco|yolo|labelme|class-png|instance-png|mask|cutout)")
_EXPORT_LEGEND = "legend.json"

_Scan = Callable[[Path, frozenset[str]], tuple[list[str], list[str]]]


def list_images(folder: StrPath, suffixes: frozenset[str] = IMAGE_SUFFIXES) -> list[Path]:
    """The folder's own images, by extension, with 2.jpg before 10.jpg. No file is opened."""
    folder = Path(folder)
    return [folder / name for name in sorted(_scan(folder, suffixes)[0], key=natural_order)]


def walk_images(
    folder: Path, *, subfolders: bool = False, progress: OnProgress = unwatched
) -> Iterator[tuple[Path, list[str]]]:
    """Each folder that has images, with their names in no order. A folder comes before its subfolders.

    Subfolders are searched if `subfolders` is set or the folder has no images of its own. Hidden ones, our exports
    and masks are passed over.
    """
    return _walk_from(folder, subfolders, partial(_scan, progress=progress))


def has_more_in_subfolders(folder: Path) -> bool:
    return any(parent != folder for parent, _ in walk_images(folder, subfolders=True))


def first_of_many(folder: Path, many: int, *, subfolders: bool = False) -> Path | None:
    """An image to show while a large folder is being listed and sorted. None unless there are more than `many` files.

    It is the first in natural order, provided that names of one length have their numbers in the same places.
    """
    count = 0

    def scan_firsts(parent: Path, suffixes: frozenset[str]) -> tuple[list[str], list[str]]:
        """Of a large folder, only the first name of each length, found without any Python code for each file."""
        nonlocal count
        with suppress(OSError):
            names = os.listdir(parent)  # noqa: PTH208
            firsts = [min(group, key=str.casefold) for _, group in groupby(sorted(names, key=len), len)]
            firsts = [name for name in firsts if name[0] != "." and Path(name).suffix.lower() in suffixes]
            count += len(names) if firsts else 0
            if firsts and len(names) > many:
                return firsts, []
        return _scan(parent, suffixes)

    first = None
    for parent, names in _walk_from(folder, subfolders, scan_firsts):
        first = first or parent / min(names, key=natural_order)
        if count > many:
            return first
    return None


def gather_images(
    paths: Iterable[StrPath], *, subfolders: bool = False, progress: OnProgress = unwatched
) -> list[Path]:
    """Files as they are given, and the images of folders, each once. Raises InputError if that makes none."""
    given = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100
    images = []
    for path in given:
        if not path.is_dir():
            images.append(path)
            continue
        for folder, names in walk_images(path, subfolders=subfolders, progress=progress):
            progress(Progress("load", len(images)))
            by_order = {natural_order(name): name for name in reporting(names, progress)}
            images += [folder / by_order[key] for key in reporting(sorted(by_order), progress)]
    if given and not images:
        if list_images(given[0], RAW_SUFFIXES):
            raise InputError(f"The folder {given[0]} has only camera RAW files; export them as JPEG or TIFF first.")
        raise InputError(f"The folder {given[0]} has no images, and neither have its subfolders.")
    return list(dict.fromkeys(images)) if len(given) > 1 else images


def _scan(folder: Path, suffixes: frozenset[str], progress: OnProgress = unwatched) -> tuple[list[str], list[str]]:
    """The names of the files that have one of the suffixes, and of the subfolders."""
    files, folders = [], []
    try:
        with os.scandir(folder) as entries:
            for entry in reporting(entries, progress):
                name = entry.name
                # Hidden files include the "._photo.jpg" that macOS leaves beside each file on a memory card.
                if name[0] == ".":
                    continue
                if entry.is_dir():
                    folders.append(name)
                elif name[name.rfind(".") :].lower() in suffixes:
                    files.append(name)
    except OSError as error:
        raise InputError(f"Cannot read the folder {folder}: {cause(error)}.") from error
    return files, folders


def _walk_from(folder: Path, subfolders: bool, scan: _Scan) -> Iterator[tuple[Path, list[str]]]:
    names, children = scan(folder, IMAGE_SUFFIXES)
    if names:
        yield folder, names
    if subfolders or not names:
        yield from _walk(folder, children, IMAGE_SUFFIXES, {os.path.realpath(folder)}, scan)


def _walk(
    parent: Path, children: list[str], suffixes: frozenset[str], seen: set[str], scan: _Scan
) -> Iterator[tuple[Path, list[str]]]:
    for name in sorted(children, key=natural_order):
        folder = parent / name
        # Data sets are often put together from links, which may lead in a circle.
        real = os.path.realpath(folder)
        is_ours = _EXPORT_FOLDER.fullmatch(name) or is_output_folder(folder) or os.path.exists(folder / _EXPORT_LEGEND)  # noqa: PTH110
        if real in seen or is_ours or name in ("__MACOSX", "@eaDir", "lost+found"):
            continue
        seen.add(real)
        if name.casefold() == "masks" and any(other.casefold() == "images" for other in children):
            continue
        wanted = suffixes & _PHOTO_SUFFIXES if _MASK_FOLDER.fullmatch(name.casefold()) else suffixes
        names, below = scan(folder, wanted)
        if masks := {name: found[1] for name in names if "_mask" in name and (found := _MASK_FILE.fullmatch(name))}:
            stems = {name.rpartition(".")[0] for name in names}
            names = [name for name in names if masks.get(name) not in stems]
        if names:
            yield folder, names
        yield from _walk(folder, below, wanted, seen, scan)


def thumbnail(path: StrPath, side: int) -> NDArray[np.uint8]:
    """Upright HxWx3 sRGB that fits a square. A JPEG is decoded at an eighth of its size where that is enough."""
    path = Path(path)
    with open_input(path) as stream, explained(path.name):
        image = open_with_pillow(stream, path.name)
        is_reduced = image is not None and image.draft(None, (side, side)) is not None
        try:
            photo = as_photo(image, path.name) if image and is_reduced else None
        except InputError:
            # The full decoder also reads a JPEG that lacks its end marker.
            photo = None
    photo = photo or open_image(path)
    small = Image.fromarray(photo.rgb)
    small.thumbnail((side, side))
    return np.array(small)


def natural_order(name: str) -> str:
    """Each number is led by its length. The key is text, as sorting holds the GIL and text compares fastest."""
    parts = _DIGITS.split(name.casefold())
    parts[1::2] = [f"\0{chr(len(digits) + 1)}{digits}" for digits in (part.lstrip("0") for part in parts[1::2])]
    return f"{''.join(parts)}\0\0{name}"
