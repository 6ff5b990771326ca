"""Whole embeddings and masks against the PyTorch reference, on the same weights and photos.

    python bench/accuracy.py --reference-python OTHER/bin/python sam-vit-b CHECKPOINT.pt seeded

The other environment needs what scripts/make_expected.py names.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from support.checkpoints import seeded_weights, torch_save  # noqa: E402
from support.reference_cases import PHOTOS, compare, relative_error  # noqa: E402
from tilesam.core import Segmenter  # noqa: E402


def measure(model: str, folder: Path, options: argparse.Namespace) -> str:
    saved = folder / f"{Path(model).stem}.npz"
    if not saved.exists():
        script = ROOT / "scripts" / "make_expected.py"
        subprocess.run([options.reference_python, script, "--whole", folder, model], check=True)
    path = torch_save(seeded_weights(), folder / "seeded.pt") if model == "seeded" else model
    with Segmenter(path, options.device, precision=options.precision) as sam, np.load(saved) as expected:
        results = {photo: compare(sam, photo, expected) for photo in PHOTOS}
        error = max(relative_error(each.embedding, expected[f"{photo}.embedding"]) for photo, each in results.items())
        worst = min(min(each.ious.values()) for each in results.values())
        report = sam.report
    return f"| {Path(model).name} | {error:.1e} | {worst:.5f} | {report.backend}, {len(report.fallbacks)} fallbacks |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", help="seeded, sam-vit-b or the path of a MobileSAM checkpoint")
    parser.add_argument("--reference-python", default=sys.executable)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the reference's values here, and reuse them")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--precision", default="float32")
    options = parser.parse_args()
    print("| Weights | Embedding, worst relative L2 error | Worst mask IoU | Ran on |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for model in options.models:
            print(measure(model, options.keep or Path(scratch), options), flush=True)


if __name__ == "__main__":
    main()
