"""Model files to ONNX graphs, prompts, and masks. Nothing here runs a graph, and only `load` imports onnx."""

from tilesam.core.sam.catalogue import AUTO, KNOWN_MODELS, KnownModel
from tilesam.core.sam.detail import predict_in_detail, predict_in_region, region_for_view
from tilesam.core.sam.everything import segment_everything
from tilesam.core.sam.frame import Frame
from tilesam.core.sam.model import SamModel
from tilesam.core.sam.prediction import Prediction
from tilesam.core.sam.prompt import Prompt
from tilesam.core.sam.query import Previous, Query
from tilesam.core.sam.source import MODEL_SUFFIXES, ModelChoice, ModelSource, load, locate

__all__ = [
    "AUTO",
    "KNOWN_MODELS",
    "MODEL_SUFFIXES",
    "Frame",
    "KnownModel",
    "ModelChoice",
    "ModelSource",
    "Prediction",
    "Previous",
    "Prompt",
    "Query",
    "SamModel",
    "load",
    "locate",
    "predict_in_detail",
    "predict_in_region",
    "region_for_view",
    "segment_everything",
]
