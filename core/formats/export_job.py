"""What an export writes, and what all writers share."""

import io
import os
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image

from tilesam.core.annotations.classes import ClassList
from tilesam.core.annotations.extra import NO_EXTRA, Extra
from tilesam.core.annotations.objects import MaskObject
from tilesam.core.cutout.pictures import encode_png
from tilesam.core.dataset.splits import SPLITS
from tilesam.core.errors import InputError
from tilesam.core.files import open_input, replacing, same_file, write_bytes
from tilesam.core.formats.outcome import Outcome
from tilesam.core.images.display import Display
from tilesam.core.images.photo import Photo, open_image
from tilesam.core.images.raster import Header
from tilesam.core.images.unusual import JPEG_END
from tilesam.core.outputs import OutputFolder, real_path
from tilesam.core.progress import OnProgress, Progress

UNCLASSIFIED = "object"
IMAGES_FOLDER = "images"
_LOSSY_FORMATS = ("JPEG", "HEIF", "AVIF")


@dataclass(frozen=True)
class ExportOptions:
    upright: bool = False
    """Also copy the images, turned upright where their files only ask for it."""
    crop: bool = False
    refine: bool = True
    feather: float = 0
    overwrite: bool = False
    """Also replace files that TileSAM did not write."""
    polygons: bool = False
    """COCO and LabelMe get polygons in place of exact masks, and YOLO keeps every polygon's own vertices."""
    split: str | Sequence[float] | None = None
    """The shares of train, val and test, for the labelled images that have no split yet."""
    seed: int = 0
    reviewed: bool = False
    """Leave out the objects that nobody has accepted."""
    keep_boxes: bool = False
    """Write the objects that are only boxes too, as rectangles."""
    link: bool = False
    """Link to the images in place of copying them."""


@dataclass(frozen=True)
class Entry:
    """One image with saved work. Every object has a class of the data set's list."""

    image: Path
    name: str
    """Its path from the data set's root."""
    stem: str
    """The path of its outputs, without extension; no other image has it."""
    header: Header
    objects: tuple[MaskObject, ...]
    split: str | None = None
    extra: Extra = NO_EXTRA
    display: Display = field(default_factory=Display)

    @property
    def is_plain(self) -> bool:
        """Whether a training loader reads the image's file as the view shows it."""
        return self.header.is_plain and self.display == Display()

    def photo(self) -> Photo:
        return open_image(self.image, self.display)


@dataclass(frozen=True)
class ExportJob:
    entries: Sequence[Entry]
    classes: ClassList
    folder: OutputFolder
    options: ExportOptions
    outcome: Outcome
    progress: OnProgress
    covered: frozenset[Path]
    """The real paths of the images that this export speaks for, whether or not they have labels."""

    @property
    def output(self) -> Path:
        return self.folder.path

    @property
    def images(self) -> list[Path]:
        return [entry.image for entry in self.entries]

    @property
    def splits(self) -> list[str]:
        """In their usual order. Either every entry has one, or none has."""
        used = {entry.split for entry in self.entries}
        return [split for split in SPLITS if split in used]

    @property
    def upright_copies(self) -> Sequence[Entry]:
        return self.entries if self.options.upright else ()

    def each(self) -> Iterator[Entry]:
        for done, entry in enumerate(self.entries):
            self.progress(Progress("save", done, len(self.entries), entry.image.name))
            yield entry

    def count(self, entry: Entry) -> None:
        self.outcome.images += 1
        self.outcome.objects += len(entry.objects)

    def class_name(self, item: MaskObject) -> str:
        entry = self.classes.get(item.class_id)
        return entry.name if entry else UNCLASSIFIED

    def stale_files(self) -> list[Path]:
        """What an earlier export wrote for these images, or for deleted neighbours of theirs, and this one has not."""
        folders = {image.parent for image in self.covered}

        def is_covered(source: Path) -> bool:
            return source in self.covered or (source.parent in folders and not source.exists())

        return [path for path, sources in self.folder.earlier_files().items() if all(map(is_covered, sources))]

    def image_target(self, entry: Entry) -> Path:
        """Where `copy_image` puts the image."""
        suffix = ".jpg" if entry.header.format in _LOSSY_FORMATS else ".png"
        return self.output / IMAGES_FOLDER / (entry.stem + suffix)

    def claim(self, paths: Iterable[Path], copied: Iterable[Entry] = ()) -> None:
        """Raises WouldOverwrite, before anything is written, if `paths` or the images' copies are others' files."""
        copies = ((self.image_target(entry), entry.image) for entry in copied)
        wanted = [*paths, *(copy for copy, image in copies if not same_file(copy.parent, image.parent))]
        if image := next((path for path in wanted if path.exists() and real_path(path) in self.covered), None):
            raise InputError(f"The export would replace the image {image}; choose another folder.")
        self.folder.check(wanted)

    def copy_image(self, entry: Entry) -> Path:
        """Puts the image into the output's `images`: its own bytes if they will do, or else the pixels of the view."""
        header, target = entry.header, self.image_target(entry)
        as_it_is = entry.is_plain and not (self.options.upright and header.orientation != 1)
        if same_file(target.parent, entry.image.parent):
            if as_it_is and target.stem == entry.image.stem:
                return entry.image
            raise InputError(f"{entry.image.name} needs a copy, which cannot go into its own folder; export elsewhere.")
        self.place_image(entry, target, as_it_is)
        return target

    def place_image(self, entry: Entry, target: Path, as_it_is: bool) -> None:
        with self.folder.writing(target, [entry.image]):
            # Writing through a link would change the image that it leads to.
            if target.is_symlink():
                target.unlink()
            if as_it_is:
                if not (self.options.link and _link(entry, target)):
                    with open_input(entry.image) as source, replacing(target) as stream:
                        shutil.copyfileobj(source, stream)
            elif target.suffix == ".png":
                write_bytes(target, encode_png(entry.photo().rgb))
            else:
                encoded = io.BytesIO()
                Image.fromarray(entry.photo().rgb).save(encoded, "JPEG", quality=95, subsampling="4:4:4")
                write_bytes(target, encoded.getvalue())


def output_stems(images: Sequence[Path]) -> dict[Path, str]:
    """`photo`, but `a.jpg` and `a.png` where those lie side by side."""
    return distinct_stems(dict.fromkeys(images, ""))


def distinct_stems(prefixes: dict[Path, str]) -> dict[Path, str]:
    """Each image's prefix and stem, made distinct. Case is ignored, as many disks ignore it."""
    uses = Counter((prefix + image.stem).casefold() for image, prefix in prefixes.items())
    stems, taken, tried = {}, set(), Counter[str]()
    for image, prefix in prefixes.items():
        wanted = stem = prefix + (image.stem if uses[(prefix + image.stem).casefold()] == 1 else image.name)
        while stem.casefold() in taken:
            tried[wanted] += 1
            stem = f"{wanted}-{tried[wanted] + 1}"
        taken.add(stem.casefold())
        stems[image] = stem
    return stems


def _link(entry: Entry, target: Path) -> bool:
    """False where a copy is needed, as on a disk without links."""
    with suppress(OSError, ValueError), open_input(entry.image) as stream:
        stream.seek(-len(JPEG_END), os.SEEK_END)
        # Some trainers rewrite a JPEG that lacks its end marker, which through a link would change the original.
        if entry.header.format != "JPEG" or stream.read() == JPEG_END:
            target.unlink(missing_ok=True)
            target.symlink_to(os.path.relpath(real_path(entry.image), real_path(target).parent))
            return target.is_symlink()  # Wine reports success without making one.
    return False
