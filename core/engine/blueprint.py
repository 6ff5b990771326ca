"""MobileSAM's architecture without its weights, to plan for a device before anything is downloaded."""

import numpy as np

from tilesam.core.sam.model import SamModel
from tilesam.core.sam.networks.assembly import from_weights
from tilesam.core.sam.weights import Floats, Weights


class _Placeholders(Weights):
    def __init__(self) -> None:
        self.file_name = self.path = ""

    def __contains__(self, name: str) -> bool:
        return True

    def take(self, name: str, *shape: int) -> Floats:
        # Varied, so that nothing folds away that real weights would keep; positive, as some are variances.
        return np.linspace(0.5, 1, int(np.prod(shape)), dtype=np.float32).reshape(shape)


def blueprint() -> SamModel:
    return from_weights(_Placeholders(), "mobile-sam")
