"""Runs image classifiers with Session and with ONNX Runtime, and compares their answers and their times.

python bench/vision.py FOLDER/*.onnx [--limits PROFILE] [--repeats N]

scripts/make_vision_models.py makes ResNet-50 and ViT-B/16 with their pretrained weights.
"""

import argparse
import statistics
import sys
from collections.abc import Callable
from pathlib import Path
from time import perf_counter

import numpy as np
import onnxruntime
from PIL import Image

from tilesam import assets
from tilesam.core import Session

SIDE = 224
TOLERANCE = 1e-4


def sample_batch(count: int) -> np.ndarray:
    """The sample photo, and quarter turns of it."""
    with Image.open(assets.SAMPLE_PHOTO) as photo:
        pixels = np.asarray(photo.convert("RGB").resize((SIDE, SIDE)), np.float32) / 127.5 - 1
    return np.stack([np.rot90(pixels, turns).transpose(2, 0, 1) for turns in range(count)])


def milliseconds(run: Callable[[], object]) -> float:
    start = perf_counter()
    run()
    return 1000 * (perf_counter() - start)


def compare(path: Path, options: argparse.Namespace) -> bool:
    settings = onnxruntime.SessionOptions()
    settings.add_session_config_entry("session.force_spinning_stop", "1")
    ours = Session(path, options.device, options.limits)
    theirs = onnxruntime.InferenceSession(path, settings, ["CPUExecutionProvider"])
    feeds = {ours.get_inputs()[0].name: sample_batch(options.batch)}
    logits, expected, report = ours.run(None, feeds)[0], theirs.run(None, feeds)[0], ours.report
    error = np.linalg.norm(logits - expected) / np.linalg.norm(expected)
    same_classes = np.array_equal(*(np.argsort(each)[:, -5:] for each in (logits, expected)))
    line = f"{path.stem}: {report.backend}, {len(report.fallbacks)} fallbacks, relative error {error:.1e}, "
    line += f"top five classes {'the same' if same_classes else 'DIFFERENT'}"
    if options.repeats:
        runs = [lambda each=each: each.run(None, feeds) for each in (ours, theirs)]
        times = [[milliseconds(run) for run in runs] for _ in range(options.repeats)]
        own, other = map(statistics.median, zip(*times, strict=True))
        line += (
            f", {ours.report.launches} launches, {own:.1f} ms against ONNX Runtime's {other:.1f} ({own / other:.2f}×)"
        )
    print(line, flush=True)
    return report.backend == "opencl" and not report.fallbacks and same_classes and error < TOLERANCE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--limits")
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=10)
    options = parser.parse_args()
    passed = [compare(path, options) for path in options.models]
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
