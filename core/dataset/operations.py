"""The longer methods of `Dataset`, which are built from its simple ones."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from tilesam.core.annotations.masks import Mask
from tilesam.core.annotations.objects import Annotations, MaskObject
from tilesam.core.annotations.tracks import VISIBLE, ClipObject
from tilesam.core.dataset import splits
from tilesam.core.dataset.changes import ImageChange, SplitChange, Transaction
from tilesam.core.dataset.summary import Summary
from tilesam.core.errors import InputError
from tilesam.core.progress import OnProgress, Progress, reporting, unwatched

if TYPE_CHECKING:
    from tilesam.core.dataset.clip_file import ClipFile
    from tilesam.core.dataset.dataset import Dataset

_UNSAVED_IMAGES = 32


def as_mask(mask: ArrayLike | Mask) -> Mask:
    if isinstance(mask, Mask):
        return mask
    pixels = np.asarray(mask)
    if pixels.ndim != 2 or not pixels.size:
        raise InputError(f"A mask must be an array of the image's height and width, not of shape {pixels.shape}.")
    return Mask.from_array(pixels)


def add(data: "Dataset", image: Path, mask: ArrayLike | Mask, label: str | None, fields: dict[str, Any]) -> Transaction:
    mask, before = as_mask(mask), data.annotations(image)
    item = MaskObject(before.next_id, mask, **fields)
    before.put(item)  # Refuses a wrong mask before its class is added.
    item = replace(item, class_id=data.add_class(label).id if label else None)
    return data.apply(ImageChange(image, before, before.put(item)))


def change_clip_object(data: "Dataset", clip: "ClipFile", changed: ClipObject) -> Transaction:
    """It is an edit of the object's first frame, which holds for all."""

    def change(now: Annotations) -> Annotations:
        return replace(now, objects=tuple(changed.applied_to(x) if x.key == changed.key else x for x in now.objects))

    return data.edit(clip.frame(int(np.isin(clip.lanes[changed.key]["state"], VISIBLE).argmax())), change)


def keys_of(annotations: Annotations, object_ids: Collection[int]) -> set[str]:
    return {item.key for item in annotations.objects if item.id in object_ids}


def replay(
    data: "Dataset",
    done: Transaction,
    backward: bool,
    progress: OnProgress = unwatched,
    into: Transaction | None = None,
) -> None:
    """Undoes or repeats a transaction. What is done already stays, so a cancelled replay can be run again."""
    for number, change in enumerate(done.inverse() if backward else done):
        progress(Progress("save", number, len(done)))
        for applied in data.apply(change):
            if into is not None:
                into.record(applied)
        if len(done) > _UNSAVED_IMAGES < len(data.files.documents.unsaved):
            data.files.save()


def summaries(data: "Dataset", images: Sequence[Path], progress: OnProgress) -> Iterator[tuple[Path, Summary]]:
    """Of those `images` that are labelled."""
    with_work = data.files.with_work(reporting(images, progress))
    for done, image in enumerate(with_work):
        progress(Progress("load", done, len(with_work), image.name))
        if (summary := data.summary(image)).labelled:
            yield image, summary


def merge_classes(data: "Dataset", source_id: int, target_id: int, progress: OnProgress) -> Transaction:
    if source_id == target_id or not (data.classes.get(source_id) and data.classes.get(target_id)):
        raise InputError("Merging needs two different classes of this data set.")

    def moved(objects: tuple[MaskObject, ...]) -> tuple[MaskObject, ...]:
        return tuple(replace(item, class_id=target_id) if item.class_id == source_id else item for item in objects)

    def change(annotations: Annotations) -> Annotations:
        return replace(annotations, objects=moved(annotations.objects), rejected=moved(annotations.rejected))

    # A class belongs to whole folders, even when only some of their images are open.
    files = data.files
    saved = {store.folder / name for store in list(files.stores.values()) for name in store.names_with_work()}
    with data.batch("Merge classes") as done:
        for image, summary in summaries(data, sorted(saved.union(files.documents.unsaved), key=str), progress):
            if source_id in summary.counts:
                data.edit(image, change)
        for clip in files.clips_with_classes({source_id}):
            for own in clip.in_use():
                if own.class_id == source_id:
                    change_clip_object(data, clip, replace(own, class_id=target_id))
        data.edit_classes(lambda classes: classes.remove(source_id))
    return done


def draw_splits(data: "Dataset", shares: str | Sequence[float], seed: int, progress: OnProgress) -> Transaction:
    splits.checked_shares(shares)
    contents: dict[str, Counter[str]] = {}
    for image, summary in summaries(data, data.images, progress):
        contents[data.name(image)] = Counter(str(item.class_id) for item in summary.objects)
    data.refresh()
    before = data.files.splits.value
    return data.apply(SplitChange(before, splits.draw(before, contents, shares, seed)))
