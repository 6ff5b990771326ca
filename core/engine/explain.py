"""Reports, devices and limits in words. Everything returned is plain text, never markup."""

import platform
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass

from tilesam.core.engine.report import DeviceVerdict, Report, emulated_limits
from tilesam.core.limits import Caps, size_text
from tilesam.core.records import DeviceInfo, Fallback

# Each field of Limits: its label, and what it means.
LIMIT_MEANINGS = {
    "max_work_group": ("Work-group size", "How many threads can work together as one group."),
    "max_items_x": ("Work-group width", "How many of a group's threads can lie along its first axis."),
    "max_items_y": ("Work-group height", "How many of a group's threads can lie along its second axis."),
    "max_items_z": ("Work-group depth", "How many of a group's threads can lie along its third axis."),
    "max_groups": ("Groups per axis", "How many groups one launch can start per axis; more are cut into tiles."),
    "local_memory": ("Local memory", "Fast on-chip memory that the threads of one group share."),
    "max_buffer": ("Largest buffer", "The largest single block of memory; larger results are made in bands."),
    "device_memory": ("Device memory", "All the memory that the device has for weights and results."),
    "cpu_vector": ("CPU vector width", "How many numbers a processor handles in one instruction."),
    "int64": ("64-bit integers", "Whether kernels can count with 64 bits."),
    "tensor_cores": ("Tensor cores", "Whether NVIDIA's matrix units can speed up the encoder."),
}
_BYTE_LIMITS = {"local_memory", "max_buffer", "device_memory"}
_FEATURES = {"int64", "tensor_cores"}
_TIMING_LABELS = {"start": "Start-up", "encode": "Encode", "click": "Click", "run": "Run"}

Rows = list[tuple[str, str]]


@dataclass(frozen=True)
class LimitRow:
    """One limit, ready to show. `used` is empty when nothing has been measured against it."""

    name: str
    label: str
    meaning: str
    allowed: str
    used: str
    emulated: bool


def limit_rows(limits: Mapping[str, int], usage: Mapping[str, int], emulated: Iterable[str] = ()) -> list[LimitRow]:
    return [
        LimitRow(
            name,
            *LIMIT_MEANINGS.get(name, (name, "")),
            allowed=format_limit(name, allowed),
            used=format_limit(name, usage[name]) if name in usage else "",
            emulated=name in emulated,
        )
        for name, allowed in limits.items()
    ]


def format_limit(name: str, value: int) -> str:
    if name in _FEATURES:
        return _yes_or_no(bool(value))
    return size_text(value) if name in _BYTE_LIMITS else f"{value:,}"


def format_milliseconds(milliseconds: float) -> str:
    if milliseconds >= 1000:
        return f"{milliseconds / 1000:.1f} s"
    return f"{milliseconds:.0f} ms" if milliseconds >= 10 else f"{milliseconds:.1f} ms"


def device_rows(info: DeviceInfo) -> Rows:
    """What a device is, limits aside, as labels and values."""
    return [
        ("Device", info.name),
        ("Type", {"gpu": "GPU", "cpu": "CPU", "other": "Accelerator"}[info.kind]),
        ("Vendor", info.vendor),
        ("Platform", info.platform),
        ("Driver", info.driver),
        ("OpenCL", f"{info.opencl_version}, {info.profile} profile"),
        ("OpenCL C", info.opencl_c_version),
        ("Compute units", str(info.compute_units)),
        ("Unified memory", _yes_or_no(info.unified_memory)),
        ("fp16", _yes_or_no(info.fp16)),
        ("fp64", _yes_or_no(info.fp64)),
    ]


def run_rows(report: Report) -> Rows:
    """What ran and how long it took, as labels and values."""
    backends = {"opencl": "OpenCL", "onnxruntime": "ONNX Runtime", "mixed": "OpenCL and ONNX Runtime"}
    precisions = {"float32": "float32", "tf32": "TF32 tensor cores in the encoder, otherwise float32"}
    rows = [("Model", report.model), ("Backend", backends[report.backend]), ("Precision", precisions[report.precision])]
    rows += [(_TIMING_LABELS.get(name, name), format_milliseconds(time)) for name, time in report.timings_ms.items()]
    if report.launches:
        rows.append(("Launches", f"{report.launches:,}, of which {report.tiled:,} tiled"))
    return rows


def fallback_text(fallback: Fallback) -> str:
    """A fallback as whole sentences. `what` and `instead` are noun phrases; `why` and `advice` are sentences."""
    return f"{fallback.what} could not be used. {fallback.why} Instead: {fallback.instead}. {fallback.advice}".strip()


def report_text(report: Report) -> str:
    from importlib.metadata import version

    device = device_rows(report.device_info) if report.device_info else [("Device", report.device)]
    sections = {
        "Run": _aligned(run_rows(report)),
        "Device": _aligned(device),
        "Limits": _aligned(
            [(row.label, _limit_text(row)) for row in limit_rows(report.limits, report.usage, report.emulated)]
        ),
        "Adaptations": report.adaptations,
        "Fallbacks": [fallback_text(fallback) for fallback in report.fallbacks],
        "Kernels": [", ".join(report.variants)] if report.variants else [],
        "Slowest steps": _aligned(
            [(format_milliseconds(step.milliseconds), f"{step.name} ({step.kernel})") for step in report.steps]
        ),
        "Driver log": report.driver_log.splitlines(),
    }
    lines = [f"TileSAM {version('tilesam')} on {platform.platform()}", report.summary()]
    for title, body in sections.items():
        if body:
            lines += ["", title, *(f"  {line}" for line in body)]
    return "\n".join(lines) + "\n"


def verdict_text(verdict: DeviceVerdict, caps: Caps, model: str) -> str:
    """One device as `tilesam devices` prints it."""
    title = f"{verdict.choice}: {verdict.name}" + (" (chosen)" if verdict.chosen else "")
    rows = [("Check", f"{verdict.status_text}. {verdict.reason}".strip()), ("Choice", verdict.why)]
    if verdict.info is not None:
        limits = asdict(verdict.info.limits.tightened(caps))
        rows += device_rows(verdict.info)[1:]
        rows += [
            (row.label, _limit_text(row))
            for row in limit_rows(limits, verdict.usage, emulated_limits(verdict.info, caps))
        ]
    if verdict.launches:
        fit = "with these adaptations:" if verdict.adaptations else "and needs no adaptation."
        rows.append(("Model", f"The encoder of {model} runs in {verdict.launches:,} launches, {fit}"))
        rows += [("", adaptation) for adaptation in verdict.adaptations]
    return "\n".join([title, *(f"  {line}" for line in _aligned(rows))])


def _limit_text(row: LimitRow) -> str:
    return row.allowed + (" (emulated)" if row.emulated else "") + (f"; most used: {row.used}" if row.used else "")


def _aligned(rows: Rows) -> list[str]:
    width = max((len(label) for label, _ in rows), default=0)
    return [f"{label:<{width}}  {value}" for label, value in rows]


def _yes_or_no(value: bool) -> str:
    return "yes" if value else "no"
