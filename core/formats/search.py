"""Finding the files that may hold a data set's labels, from their names and places. No file is opened."""

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from tilesam.core.dataset.folders import by_folder
from tilesam.core.dataset.splits import split_of_folder
from tilesam.core.errors import InputError
from tilesam.core.files import cause
from tilesam.core.formats.layout import (
    core_name,
    folded,
    names_a_map,
    names_images,
    names_labels,
    split_named,
    subset_name,
)
from tilesam.core.formats.readers.legends import LEGEND_NAMES
from tilesam.core.formats.readers.map_pixels import MAP_SUFFIXES
from tilesam.core.images.listing import natural_order
from tilesam.core.outputs import is_output_folder
from tilesam.core.progress import OnProgress, Progress, reporting

_FOLDERS_ABOVE = 3


class LabelSearch:
    def __init__(self, images: Sequence[Path], progress: OnProgress) -> None:
        self._progress, self._searched = progress, 0
        self._images = images
        self._folders = {next(group).parent for _, group in by_folder(reporting(images, progress))}

    # The next two take a second for 100,000 images, and most folders have no file that calls for them.
    @cached_property
    def _stems(self) -> set[str]:
        return {folded(name) for image in self._images for name in (image.stem, image.name)}

    @cached_property
    def _plain(self) -> set[str]:
        """Pictures that are not named as masks, by what is left of their names."""
        return {core_name(image.stem) for image in self._images if not names_a_map(image.stem)}

    def within(self, folder: Path) -> list[Path]:
        """For a folder that the user named: its own label files, or else those of its subfolders."""
        inside = {each for each in self._folders if folder == each or folder in each.parents}
        if inside and inside != self._folders and next(self._walk(folder, False), None) is None:
            # A folder of masks with an unusual name was listed with the images.
            self._folders, inside = self._folders - inside, set()
        is_for_labels = not inside
        own, subfolders = self._files(folder, is_for_labels)
        # Beside a folder of labels, the files are a data set's lists and notes.
        if any(path.suffix.lower() != ".txt" for path in own) and not any(
            names_labels(each.name) for each in subfolders
        ):
            return own
        return list(self._walk(folder, is_for_labels))

    def under(self, folder: Path) -> list[Path]:
        return list(self._walk(folder, False))

    def around(self, root: Path) -> list[Path]:
        """For the folder of the images: in it, and where the usual layouts keep labels beside it."""
        if self._folders != {root}:
            found = list(self._walk(root, False))
        else:
            found, subfolders = self._files(root, False)
            if any(path.suffix.lower() == ".json" for path in found):
                return found
            found += [path for folder in subfolders if names_labels(folder.name) for path in self._walk(folder, True)]
        return found + [path for path in self._beside(root) if root not in path.parents]

    def _beside(self, root: Path) -> Iterator[Path]:
        """For d/images/train: the lists in d and d/annotations, and the files in d/labels/train or d/masks/train."""
        nearby = (root, *root.parents[: _FOLDERS_ABOVE - 1])
        top = next((folder for folder in nearby if names_images(folder.name)), root)
        if not names_images(top.name) and not split_named(top.name):
            return
        inner = root.relative_to(top)
        own = subset_name(root.name)
        try:
            files, siblings = self._files(top.parent, False)
        except InputError:
            return
        yield from (path for path in files if path.suffix.lower() in (".json", ".xml"))
        for folder in siblings:
            if folder == top or not names_labels(folder.name) or subset_name(folder.name) not in ("", own):
                continue
            files, subfolders = self._files(folder, True)
            mirrors = [folder / inner] if inner.parts and (folder / inner).is_dir() else []
            mirrors = mirrors or [each for each in subfolders if not own or subset_name(each.name) == own]
            yield from (path for path in files if not own or split_of_folder(path.stem) in (None, own))
            for mirror in mirrors:
                yield from self._walk(mirror, True)

    def _walk(self, folder: Path, is_for_labels: bool) -> Iterator[Path]:
        # The maps of a panoptic file are read with it.
        if folder.name.startswith("panoptic") and folder.with_name(f"{folder.name}.json").is_file():
            return
        files, subfolders = self._files(folder, is_for_labels)
        yield from files
        for inner in subfolders:
            is_ours = is_output_folder(inner) or inner.name.startswith("export-")
            leads_back = inner.is_symlink() and inner.resolve() in (folder.resolve(), *folder.resolve().parents)
            if not (is_ours or leads_back or inner.name == "ImageSets"):
                yield from self._walk(
                    inner, names_labels(inner.name) or (is_for_labels and not names_images(inner.name))
                )

    def _files(self, folder: Path, is_for_labels: bool) -> tuple[list[Path], list[Path]]:
        """The label files and the subfolders."""
        self._searched += 1
        step = Progress("load", self._searched, 0, f"Looking for labels in {folder.name}")

        def report(_: Progress) -> None:
            self._progress(step)

        report(step)
        try:
            with os.scandir(folder) as scan:
                entries = [
                    (entry.name, entry.is_dir())
                    for entry in reporting(scan, report)
                    if not entry.name.startswith((".", "__MACOSX"))
                ]
        except OSError as error:
            raise InputError(f"Cannot read the folder {folder}: {cause(error)}.") from error
        files = [
            name
            for name, is_dir in reporting(entries, report)
            if not is_dir and self._may_hold_labels(folder, name, is_for_labels)
        ]
        # Where a.png lies beside a_mask.png, it is the image.
        masked = {
            core_name(Path(name).stem) for name in files if name.lower().endswith(MAP_SUFFIXES) and names_a_map(name)
        }
        if masked:
            files = [
                name
                for name in files
                if not name.lower().endswith(MAP_SUFFIXES)
                or names_a_map(name)
                or core_name(Path(name).stem) not in masked
            ]
        folders = [name for name, is_dir in entries if is_dir]
        return tuple([folder / name for name in sorted(names, key=natural_order)] for names in (files, folders))  # type: ignore[return-value]

    def _may_hold_labels(self, folder: Path, name: str, is_for_labels: bool) -> bool:
        stem, suffix = os.path.splitext(folded(name))  # noqa: PTH122  Path is slow for 100,000 names.
        if suffix in MAP_SUFFIXES:
            if is_for_labels and folder not in self._folders:
                return True
            return suffix not in (".jpg", ".jpeg") and names_a_map(stem) and core_name(stem) in self._plain
        if name in LEGEND_NAMES or name.endswith(".tilesam.json") or name.startswith("tilesam-"):
            return False
        return suffix in (".json", ".xml") or (suffix == ".txt" and (is_for_labels or stem in self._stems))
