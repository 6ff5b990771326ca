"""Listing images, and reading one with its saved work. All of it is slow, and none of it runs on the UI thread."""

import os
import secrets
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from platformdirs import user_data_path

from tilesam import assets
from tilesam.core.annotations.objects import Annotations
from tilesam.core.api.folder_run import saved_display
from tilesam.core.dataset.dataset import Dataset, root_of
from tilesam.core.dataset.reattach import Mismatch, changed_picture
from tilesam.core.errors import InputError
from tilesam.core.images.display import Display
from tilesam.core.images.listing import first_of_many, gather_images
from tilesam.core.images.photo import Photo, open_image, photo_from_bytes
from tilesam.core.progress import OnProgress, Progress, reporting
from tilesam.gui.state.incoming import ImageData
from tilesam.gui.state.pyramid import Pyramid

if TYPE_CHECKING:
    from tilesam.core.dataset.clip_work import ClipWork

MOST_SKIPPED = 50
# A folder with more images than this shows its first one before the rest are listed.
_LISTED_AT_ONCE = 1000

Known = Mapping[Path, Dataset]
"""The data sets that are in use, by root. One may hold unsaved work, so it must not be opened a second time."""


@dataclass(frozen=True)
class Source:
    """Which pixels an image's name stood for when it was read."""

    path: Path
    stamp: tuple[int, int] | None = None
    display: Display = field(default_factory=Display)

    @staticmethod
    def of(path: Path) -> "Source":
        try:
            status = path.stat()
        except OSError:
            return Source(path)
        return Source(path, (status.st_size, status.st_mtime_ns))


@dataclass(frozen=True)
class Loaded:
    source: Source
    photo: Photo
    pyramid: Pyramid
    dataset: Dataset
    annotations: Annotations
    unreadable_work: str = ""
    """Why the saved work could not be read, if there is some."""
    mismatch: Mismatch | None = None
    skipped: tuple[tuple[Path, str], ...] = ()
    """The images that were tried first, each with the reason that it did not open."""


@dataclass(frozen=True)
class Listing:
    images: list[Path] = field(default_factory=list)
    places: dict[Path, int] = field(default_factory=dict)
    """Each image's index."""
    with_work: set[Path] = field(default_factory=set)
    asked: Sequence[Path] = ()
    """The files and folders that the user opened."""
    subfolders: bool = False
    is_partial: bool = False
    """Only the first image is here yet."""
    clip: "ClipWork | None" = None
    """Its frames are not among `images`, so no job over a folder takes them."""
    start: int = 0
    """The frame of the clip to go to, once its index has reached it."""

    def index(self, image: Path) -> int | None:
        return self.clip.index(image) if self.clip else self.places.get(image)

    @property
    def has_several(self) -> bool:
        return self.is_partial or len(self.images) > 1


def opened(asked: list[Path], subfolders: bool, known: Known, progress: OnProgress) -> tuple[Loaded, Listing]:
    asked = [Path(os.path.abspath(path)) for path in asked]  # noqa: PTH100
    if asked[0] == assets.SAMPLE_PHOTO:
        # Nothing may be written beside the app's own files.
        return _without_file(replace(open_image(asked[0]), path=None), "sample", known)
    root = root_of(asked)
    dataset = known.get(root) or Dataset.unlisted(root)
    if asked == [root] and (first := first_of_many(root, _LISTED_AT_ONCE, subfolders=subfolders)):
        with suppress(InputError):
            loaded = first_readable([first], dataset, progress)
            return loaded, Listing([first], {first: 0}, set(), asked, subfolders, is_partial=True)
    listing = listed(asked, subfolders, dataset, progress)
    return first_readable(listing.images, dataset, progress), listing


def listed(asked: Sequence[Path], subfolders: bool, dataset: Dataset, progress: OnProgress) -> Listing:
    images = gather_images(asked, subfolders=subfolders, progress=progress)
    dataset.files.attach(reporting(images, progress))
    places = {image: index for index, image in enumerate(reporting(images, progress))}
    return Listing(images, places, set(dataset.files.with_work(images)), asked, subfolders)


def first_readable(paths: Sequence[Path], dataset: Dataset, progress: OnProgress) -> Loaded:
    """One bad file in a folder does not bar the way to the next. Raises the first error if none opens."""
    skipped: list[tuple[Path, str]] = []
    for path in paths[:MOST_SKIPPED]:
        progress(Progress("load"))
        try:
            source, photo = Source.of(path), _as_last_shown(path, dataset)
        except InputError as error:
            skipped.append((path, str(error)))
            continue
        loaded = with_work(replace(source, display=photo.display), photo, dataset)
        return replace(loaded, mismatch=changed_picture(dataset.files, path), skipped=tuple(skipped))
    raise InputError(skipped[0][1])


def pasted(data: ImageData, known: Known) -> tuple[Loaded, Listing]:
    return _without_file(photo_from_bytes(data.encoded(), "Pasted image"), "pasted", known)


def _as_last_shown(path: Path, dataset: Dataset) -> Photo:
    """With its saved page, channel and contrast. A choice that cannot be met must not bar the way to changing it."""
    display = saved_display(dataset, path)
    try:
        return open_image(path, display)
    except InputError as error:
        if display == Display():
            raise
        photo = open_image(path)
        return replace(photo, notes=(f"{error} It is shown as it is stored.", *photo.notes))


def _without_file(photo: Photo, kind: str, known: Known) -> tuple[Loaded, Listing]:
    """It gets a path in the user's data folder, where autosave will write it if it is ever labelled."""
    root = user_data_path("tilesam", appauthor=False) / "pasted"
    path = root / f"{kind}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}.png"
    return with_work(Source(path), photo, known.get(root) or Dataset.unlisted(root)), Listing([path], {path: 0})


def with_work(source: Source, photo: Photo, dataset: Dataset) -> Loaded:
    annotations, problem = dataset.files.hold(source.path, photo.size)
    return Loaded(source, photo, Pyramid(photo.rgb), dataset, annotations, problem)
