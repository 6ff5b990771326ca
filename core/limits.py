"""What a device allows, as a plain value, and the caps that a user can put on it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from tilesam.core.errors import InputError

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30

# OpenCL has no query for this, and drivers layered on Direct3D, Metal or Vulkan fail beyond it.
MAX_GROUPS = 65_535
# Kernels index with 32-bit integers.
MAX_BUFFER = 2 * GIB - KIB

Caps = Mapping[str, int]
"""Upper bounds on some of the fields of `Limits`, by name."""


@dataclass(frozen=True)
class Limits:
    """Every field is an upper bound or a feature that is there (1) or not (0), so tightening is a minimum."""

    max_work_group: int = 1024
    max_items_x: int = 1024
    max_items_y: int = 1024
    max_items_z: int = 1024
    max_groups: int = MAX_GROUPS
    local_memory: int = 32 * KIB
    max_buffer: int = MAX_BUFFER
    device_memory: int = 4 * GIB
    cpu_vector: int = 0
    """Floats in a CPU's vector register; 0 on any other device."""
    int64: int = 1
    tensor_cores: int = 0

    @property
    def group_width(self) -> int:
        """The largest one-dimensional work-group."""
        return min(self.max_work_group, self.max_items_x)

    def tightened(self, caps: Caps) -> "Limits":
        return replace(self, **{name: min(getattr(self, name), cap) for name, cap in caps.items()})


def _gpu(work_group: int, local_memory: int, max_buffer: int, **more: int) -> Caps:
    return {
        "max_work_group": work_group,
        "local_memory": local_memory,
        "max_buffer": max_buffer,
        "cpu_vector": 0,
        "tensor_cores": 0,
        **more,
    }


PROFILES: Mapping[str, Caps] = {
    "sgx544": _gpu(1, 1 * KIB, 64 * MIB, int64=0),
    "small-buffers": _gpu(1, 1 * KIB, 32 * MIB, int64=0),
    "vc4cl": _gpu(12, 0, 256 * MIB, device_memory=256 * MIB, int64=0),
    "mali-g610": _gpu(1024, 32 * KIB, MAX_BUFFER),
    "adreno-650": _gpu(1024, 32 * KIB, 951 * MIB),
    "intel-uhd-630": _gpu(256, 64 * KIB, 384 * MIB),
    "apple-m1": _gpu(256, 32 * KIB, 2 * GIB),
    "apple-cpu": {
        "max_work_group": 128,
        "max_items_y": 1,
        "max_items_z": 1,
        "local_memory": 32 * KIB,
        "max_buffer": 4 * GIB,
    },
    "amd-gfx90c": _gpu(256, 32 * KIB, 10_035 * MIB),
    "gtx-560m": _gpu(1024, 48 * KIB, 751 * MIB, max_items_z=64),
    "h200": _gpu(1024, 48 * KIB, 35 * GIB, max_items_z=64, tensor_cores=1),
    "laptop-gpu": _gpu(256, 32 * KIB, 256 * MIB),
}

_MAY_BE_ZERO = {"local_memory", "cpu_vector", "int64", "tensor_cores"}
_UNITS = {"": 1, "k": KIB, "m": MIB, "g": GIB}


def parse_caps(request: str | Caps | None) -> Caps:
    """Read profile names and `key=value` pairs separated by commas, or a mapping. The tightest value wins."""
    caps: dict[str, int] = {}
    parts = request.split(",") if isinstance(request, str) else [f"{k}={v}" for k, v in (request or {}).items()]
    for part in filter(None, (part.strip() for part in parts)):
        for name, value in _parse_part(part).items():
            caps[name] = min(value, caps.get(name, value))
    return caps


def _parse_part(part: str) -> Caps:
    name, equals, text = (piece.strip() for piece in part.lower().partition("="))
    if not equals:
        if name not in PROFILES:
            raise InputError(f"There is no limits profile '{part}'; the profiles are {', '.join(PROFILES)}.")
        return PROFILES[name]
    if name not in Limits.__dataclass_fields__:
        raise InputError(f"There is no limit '{name}'; the limits are {', '.join(Limits.__dataclass_fields__)}.")
    number = re.fullmatch(r"(\d{1,15}) *(?:([kmg])(?:i?b)?)?", text)
    least = 0 if name in _MAY_BE_ZERO else 1
    if not number or int(number[1]) < least:
        raise InputError(f"The limit {name} needs a whole number from {least} up, such as 255 or 32MiB, not '{text}'.")
    return {name: int(number[1]) * _UNITS[number[2] or ""]}


def size_text(size: int) -> str:
    """Bytes as people read them: "512 bytes", "1.5 KiB", "64 MiB"."""
    for unit, name in ((GIB, "GiB"), (MIB, "MiB"), (KIB, "KiB")):
        if size >= unit:
            return f"{round(size / unit, 1):g} {name}"
    return f"{size} bytes"
