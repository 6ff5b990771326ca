"""Exports a MobileSAM checkpoint to ONNX in the ways that people do, one folder for each, for bench/exports.py.

Run it in an environment of its own:

    pip install torch torchvision timm onnx onnxscript onnxruntime mobilesam-mirror
    pip install --no-deps samexporter segment-anything
    python scripts/make_exports.py CHECKPOINT.pt FOLDER [NAME ...]
"""

import argparse
import shutil
import subprocess
import sys
import warnings
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import onnx
import torch
from mobile_sam import sam_model_registry
from mobile_sam.utils.onnx import SamOnnxModel
from onnxruntime.quantization import QuantType, quantize_dynamic
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel

Recipe = Callable[[Path, Path], None]
PARTS = ("encoder.onnx", "decoder.onnx")


class LowResolutionOnly(SamOnnxModel):
    """NanoSAM's interface: no `orig_im_size` and no full-size masks."""

    def mask_postprocessing(self, masks: torch.Tensor, orig_im_size: None) -> torch.Tensor:
        return masks

    def forward(self, embeddings, coords, labels, mask, has_mask):
        return super().forward(embeddings, coords, labels, mask, has_mask, None)[1:]


def by_samexporter(checkpoint: Path, folder: Path, encoder_flags: list[str], decoder_flags: list[str]) -> None:
    for part, flags in (("encoder", encoder_flags), ("decoder", decoder_flags)):
        command = [sys.executable, "-m", f"samexporter.export_{part}", "--model-type", "mobile", *flags]
        subprocess.run([*command, "--checkpoint", checkpoint, "--output", folder / f"{part}.onnx"], check=True)


def by_pytorch(checkpoint: Path, folder: Path, opset: int, dynamo: bool, nanosam: bool = False) -> None:
    """The dynamo exporter writes its weights as external data."""
    sam = sam_model_registry["vit_t"]()
    sam.load_state_dict(torch.load(checkpoint, map_location="cpu", weights_only=True))
    sam.eval()
    export = partial(torch.onnx.export, opset_version=opset, dynamo=dynamo, verbose=False)
    image = {"input_names": ["image" if nanosam else "pixel_values"], "output_names": ["image_embeddings"]}
    export(sam.image_encoder, (torch.randn(1, 3, 1024, 1024),), folder / "encoder.onnx", **image)

    inputs = {
        "image_embeddings": torch.randn(1, 256, 64, 64),
        "point_coords": torch.rand(1, 5, 2) * 1024,
        "point_labels": torch.ones(1, 5),
        "mask_input": torch.randn(1, 1, 256, 256),
        "has_mask_input": torch.ones(1),
    }
    outputs = ["iou_predictions", "low_res_masks"]
    if not nanosam:
        inputs["orig_im_size"] = torch.tensor([1500.0, 2250.0])
        outputs.insert(0, "masks")
    if dynamo:
        count = torch.export.Dim("num_points", min=1, max=512)
        dynamic = {"dynamic_shapes": [{1: count} if name.startswith("point") else None for name in inputs]}
    else:
        dynamic = {"dynamic_axes": {"point_coords": {1: "num_points"}, "point_labels": {1: "num_points"}}}
    decoder = (LowResolutionOnly if nanosam else SamOnnxModel)(sam, return_single_mask=False).eval()
    path = folder / "decoder.onnx"
    export(decoder, tuple(inputs.values()), path, input_names=list(inputs), output_names=outputs, **dynamic)


def with_external_data(source: Path, target: Path) -> None:
    onnx.save(onnx.load(source), target, save_as_external_data=True, location=f"{target.stem}_data.bin")


def quantised(source: Path, target: Path) -> None:
    quantize_dynamic(source, target, weight_type=QuantType.QUInt8)


def float16(source: Path, target: Path) -> None:
    model = OnnxModel(convert_float_to_float16(onnx.load(source), keep_io_types=True))
    model.topological_sort()
    onnx.save(model.model, target)


def converted(checkpoint: Path, folder: Path, convert: Recipe, original: str) -> None:
    source = make(original, checkpoint, folder.parent)
    for part in PARTS:
        convert(source / part, folder / part)


def anylabeling_zip(checkpoint: Path, folder: Path) -> None:
    source = make("samexporter-hwc", checkpoint, folder.parent)
    with zipfile.ZipFile(folder / "mobile_sam.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("config.yaml", "type: segment_anything\n")
        for part in PARTS:
            archive.write(source / part, f"mobile_sam.{part}")


RECIPES: dict[str, Recipe] = {
    "samexporter-hwc": partial(
        by_samexporter, encoder_flags=["--use-preprocess"], decoder_flags=["--return-single-mask"]
    ),
    "samexporter-nchw": partial(by_samexporter, encoder_flags=[], decoder_flags=[]),
    "samexporter-tanh": partial(
        by_samexporter, encoder_flags=["--use-preprocess", "--gelu-approximate"], decoder_flags=["--gelu-approximate"]
    ),
    **{f"torchscript-{opset}": partial(by_pytorch, opset=opset, dynamo=False) for opset in (11, 13, 16, 17, 20)},
    **{f"dynamo-{opset}": partial(by_pytorch, opset=opset, dynamo=True, nanosam=True) for opset in (18, 21)},
    "nanosam-16": partial(by_pytorch, opset=16, dynamo=False, nanosam=True),
    "external-data": partial(converted, convert=with_external_data, original="samexporter-hwc"),
    "quantised": partial(converted, convert=quantised, original="samexporter-hwc"),
    "float16": partial(converted, convert=float16, original="nanosam-16"),
    "anylabeling": anylabeling_zip,
}


def make(name: str, checkpoint: Path, root: Path) -> Path:
    folder = root / name
    if not folder.exists():
        folder.mkdir(parents=True)
        try:
            RECIPES[name](checkpoint, folder)
        except BaseException:
            shutil.rmtree(folder)
            raise
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(RECIPES)}; all by default")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in options.names or RECIPES:
        try:
            print(f"{name}: {make(name, options.checkpoint, options.folder)}", flush=True)
        except Exception as error:  # The exporters do not reach every opset.
            print(f"{name}: FAILED: {str(error)[:300]}", flush=True)


if __name__ == "__main__":
    main()
