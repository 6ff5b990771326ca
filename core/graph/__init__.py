"""ONNX to a static, fused graph: import (importer), recognise layers (patterns), lay out and fuse (schedule)."""
