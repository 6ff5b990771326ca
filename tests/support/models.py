"""Fixtures that give the path of a model, for `--model` or `Segmenter(model=...)`."""

from pathlib import Path

import pytest

STANDIN = Path(__file__).parents[3] / "shared" / "models" / "tinyvit_standin.pt"


@pytest.fixture(scope="session")
def toy_model(tmp_path_factory):
    """A folder with a tiny ONNX pair that selects the pixels whose colour is like the clicked ones: see toy.py."""
    from support.toy import write_toy

    return write_toy(tmp_path_factory.mktemp("models") / "toy")


@pytest.fixture(scope="session")
def seeded_checkpoint(tmp_path_factory):
    """MobileSAM's architecture with random weights, saved as the official file is. Its masks mean nothing."""
    from support.checkpoints import seeded_weights, torch_save

    weights = seeded_weights()
    weights._metadata = {"": {"version": 1}}
    return torch_save(weights, tmp_path_factory.mktemp("models") / "seeded.pt", folder="mobile_sam", location="cuda:0")


@pytest.fixture(scope="session")
def seeded_sam2_checkpoint(tmp_path_factory):
    """SAM 2.1 tiny's architecture with random weights, saved as transformers does."""
    from safetensors.numpy import save_file

    from support.seeded_sam2 import seeded_sam2

    save_file(seeded_sam2(), path := tmp_path_factory.mktemp("models") / "seeded-sam2.safetensors")
    return path


@pytest.fixture(scope="session")
def standin():
    """MobileSAM's architecture with weights distilled from SAM ViT-B. They are not MobileSAM's."""
    if not STANDIN.is_file():
        pytest.skip("the stand-in weights are not beside this checkout")
    return STANDIN


@pytest.fixture(scope="session")
def vit_b():
    """The real SAM ViT-B, if it is on this computer: the tests download nothing so large."""
    from tilesam.core.models.loading.catalogue import SAM_VIT_B
    from tilesam.core.models.loading.source import stored

    if not (source := stored(SAM_VIT_B)):
        pytest.skip("needs: tilesam models --download sam-vit-b")
    return source.path
