"""Finds SAM's weights among a checkpoint's tensors, and hands them out checked, under the authors' names."""

import re
from copy import copy

import numpy as np
from numpy.typing import NDArray

from tilesam.core.errors import ModelError
from tilesam.core.sam.checkpoint import Tensors

Floats = NDArray[np.float32]

MAX_WEIGHT_BYTES = 2_000_000_000  # An ONNX graph in one piece must stay under 2 GiB.

_ANCHOR = "mask_decoder.iou_token.weight"
_PARTS = ("image_encoder.", "prompt_encoder.", "mask_decoder.")
_WRAPPERS = re.compile(r"(?<![^.])(module|_orig_mod)\.")  # DataParallel and torch.compile
_NOT_NEEDED = re.compile(r"^image_encoder\.(norm_)?head\.|\.(num_batches_tracked|attention_bias_idxs|ab)$")

_FROM_TRANSFORMERS = [
    (r"^vision_encoder\.layers\.", "image_encoder.blocks."),
    (r"^vision_encoder\.", "image_encoder."),
    (r"patch_embed\.projection", "patch_embed.proj"),
    (r"neck\.conv1", "neck.0"),
    (r"neck\.layer_norm1", "neck.1"),
    (r"neck\.conv2", "neck.2"),
    (r"neck\.layer_norm2", "neck.3"),
    (r"^shared_image_embedding\.", "prompt_encoder.shared_embedding."),
    (r"shared_embedding\.positional_embedding", "pe_layer.positional_encoding_gaussian_matrix"),
    (r"point_embed\.(?=\d)", "point_embeddings."),
    (r"mask_embed\.conv1", "mask_downscaling.0"),
    (r"mask_embed\.layer_norm1", "mask_downscaling.1"),
    (r"mask_embed\.conv2", "mask_downscaling.3"),
    (r"mask_embed\.layer_norm2", "mask_downscaling.4"),
    (r"mask_embed\.conv3", "mask_downscaling.6"),
    (r"upscale_conv1", "output_upscaling.0"),
    (r"upscale_layer_norm", "output_upscaling.1"),
    (r"upscale_conv2", "output_upscaling.3"),
    (r"\.layer_norm", ".norm"),
    (r"(mlps\.\d|prediction_head)\.layers\.0", r"\1.layers.1"),
    (r"\.proj_in\.", ".layers.0."),
    (r"\.proj_out\.", ".layers.2."),
]


class Weights:
    """The weights of one module. `weights / "neck"` are those of its child."""

    def __init__(self, tensors: Tensors, file_name: str) -> None:
        self.file_name = file_name
        self.path = ""
        self._tensors = _sam_tensors(tensors, file_name)
        self._taken: dict[str, int] = {}

    def __truediv__(self, child: str | int) -> "Weights":
        module = copy(self)
        module.path = self._key(str(child))
        return module

    def __contains__(self, name: str) -> bool:
        return self._key(name) in self._tensors

    def shape(self, name: str) -> tuple[int, ...]:
        return tuple(self._read(self._key(name)).shape)

    def take(self, name: str, *shape: int) -> Floats:
        """The named tensor as float32, which must have this shape and be finite."""
        key = self._key(name)
        stored = self._read(key)
        if stored.shape != shape:
            raise ModelError(
                f"{self.file_name} is a variant of SAM that TileSAM cannot read: "
                f"{key} has shape {list(stored.shape)}, not {list(shape)}."
            )
        if stored.dtype.kind in "biuc":
            raise ModelError(f"{self.file_name} holds {stored.dtype} values in {key}; weights must be floating-point.")
        self._taken[key] = 4 * stored.size
        if sum(self._taken.values()) > MAX_WEIGHT_BYTES:
            raise ModelError(f"{self.file_name} has more than the limit of {MAX_WEIGHT_BYTES // 10**9} GB of weights.")
        with np.errstate(all="ignore"):
            values = stored.astype(np.float32, copy=False)
        if not np.isfinite(values).all():
            raise ModelError(f"{self.file_name} is damaged: {key} holds values that are not finite.")
        return values

    def check_all_taken(self) -> None:
        """Leaving out an adapter's weights would quietly give the masks of another model."""
        for key in self._tensors:
            if key not in self._taken and not _NOT_NEEDED.search(key):
                raise ModelError(
                    f"{self.file_name} is a variant of SAM that TileSAM cannot read: it has extra weights, such as "
                    f"{key!r} (merge any adapters first, or export it to ONNX)."
                )

    def _key(self, name: str) -> str:
        return f"{self.path}.{name}" if self.path else name

    def _read(self, key: str) -> NDArray[np.generic]:
        if key not in self._tensors:
            raise ModelError(f"{self.file_name} is not a complete MobileSAM or SAM checkpoint: it lacks {key}.")
        return self._tensors[key]()


def _sam_tensors(tensors: Tensors, file_name: str) -> Tensors:
    """Drops whatever a training script wrapped the model in. Of several models in a file, the first is used."""
    tensors = {_WRAPPERS.sub("", name): read for name, read in tensors.items()}
    prefix = next((name.removesuffix(_ANCHOR) for name in tensors if name.endswith(_ANCHOR)), None)
    if prefix is None:
        raise ModelError(f"{file_name} is not a MobileSAM or SAM checkpoint: it has no mask decoder.")
    tensors = {name.removeprefix(prefix): read for name, read in tensors.items() if name.startswith(prefix)}
    if "vision_encoder.pos_embed" in tensors:
        tensors = {_authors_name(name): read for name, read in tensors.items()}
    return {name: read for name, read in tensors.items() if name.startswith(_PARTS)}


def _authors_name(name: str) -> str:
    for pattern, replacement in _FROM_TRANSFORMERS:
        name = re.sub(pattern, replacement, name)
    return name
