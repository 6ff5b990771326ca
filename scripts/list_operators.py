"""Writes the table of operators in docs/onnx.md from the importer's own tables."""

import re
from pathlib import Path

import onnx

from tilesam.core.graph.importer import NEWEST_OPSET, has_operator
from tilesam.core.graph.operators import OPERATORS
from tilesam.core.graph.operators.registry import EXCEPTIONS

MANUAL = Path(__file__).parents[1] / "docs" / "onnx.md"
TABLE = re.compile(r"(?<=<!-- operators -->\n).*?(?=<!-- end -->)", re.S)


def table() -> str:
    families: dict[str, list[str]] = {}
    for name, function in sorted(OPERATORS.items()):
        families.setdefault(_family(function), []).append(name)
    standard = sorted({schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain} - set(OPERATORS))
    defined = [name for name in standard if has_operator(onnx.NodeProto(op_type=name), NEWEST_OPSET) and name != "If"]
    exceptions: dict[str, list[str]] = {}
    for name, forms in sorted(EXCEPTIONS.items()):
        exceptions.setdefault(forms, []).append(name)
    lines = [
        f"| Kind | Operators ({len(OPERATORS) + 1} of our own, up to opset {NEWEST_OPSET}) |",
        "|---|---|",
        *(f"| {family} | {', '.join(names)} |" for family, names in sorted(families.items())),
        "| Control | If |",
        f"| By the standard's definition, where that uses only the above | {', '.join(defined)} |",
        "",
        "| Operator | Falls back for |",
        "|---|---|",
        *(f"| {', '.join(names)} | {forms} |" for forms, names in exceptions.items()),
    ]
    return "\n".join(lines) + "\n"


def _family(function: object) -> str:
    module = getattr(function, "func", function).__module__.rpartition(".")[2]
    return {"layers": "Normalisations"}.get(module, module.title())


if __name__ == "__main__":
    MANUAL.write_text(TABLE.sub(lambda _: table(), MANUAL.read_text(encoding="utf-8")), encoding="utf-8")
