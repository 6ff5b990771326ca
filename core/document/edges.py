"""A mask -> the alpha of a cut-out."""

import numpy as np
from numpy.typing import NDArray

from tilesam.core.document.masks import Box, Mask, padded
from tilesam.core.errors import InputError

MAX_FEATHER = 200


def matte(rgb: NDArray[np.uint8], mask: Mask, *, refine: bool, feather: float) -> tuple[NDArray[np.uint8], Box]:
    import cv2

    box = padded(mask.box, int(np.ceil(1.5 * feather)), mask.size)
    alpha = mask.to_array(box).view(np.uint8) * np.uint8(255)
    if feather > 0:
        alpha = cv2.GaussianBlur(alpha, (0, 0), feather / 2).astype(np.uint8)
    return alpha, box


def check_feather(feather: float) -> None:
    if not 0 <= feather <= MAX_FEATHER:
        raise InputError(f"The feathering must be from 0 to {MAX_FEATHER} pixels, not {feather:g}.")
