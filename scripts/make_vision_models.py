"""Exports pretrained ResNet-50 and ViT-B/16 from Hugging Face to ONNX, for bench/vision.py.

Run it in an environment of its own:

    pip install torch transformers onnx onnxscript
    python scripts/make_vision_models.py FOLDER
"""

import argparse
from pathlib import Path

import torch
from transformers import AutoModelForImageClassification

MODELS = {"resnet-50": "microsoft/resnet-50", "vit-b-16": "google/vit-base-patch16-224"}


class Logits(torch.nn.Module):
    def __init__(self, repository: str) -> None:
        super().__init__()
        self.classifier = AutoModelForImageClassification.from_pretrained(repository)

    def forward(self, pixel_values: torch.Tensor) -> torch.Tensor:
        return self.classifier(pixel_values=pixel_values).logits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for name, repository in MODELS.items():
        torch.onnx.export(
            Logits(repository).eval(),
            (torch.zeros(2, 3, 224, 224),),
            folder / f"{name}.onnx",
            input_names=["pixel_values"],
            output_names=["logits"],
            dynamic_shapes=[{0: torch.export.Dim("batch")}],
            verbose=False,
        )


if __name__ == "__main__":
    main()
