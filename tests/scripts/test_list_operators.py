import runpy
from pathlib import Path

import onnx
import pytest

from tilesam.core.graph.importer import NEWEST_OPSET

SCRIPT = Path(__file__).parents[2] / "scripts" / "list_operators.py"


@pytest.mark.skipif(onnx.defs.onnx_opset_version() < NEWEST_OPSET, reason="this onnx lacks the newest operators")
def test_the_manual_lists_the_operators_that_the_code_has():
    script = runpy.run_path(str(SCRIPT))
    (listed,) = script["TABLE"].findall(script["MANUAL"].read_text(encoding="utf-8"))
    assert listed == script["table"](), "Run scripts/list_operators.py."
