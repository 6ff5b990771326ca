"""Keeps every test, and every process that it starts, out of the user's own folders."""

import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_homes(tmp_path_factory):
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        # These two stay where they are: they cost minutes to fill, and hold nothing of ours.
        patch.setenv("HF_HOME", os.environ.get("HF_HOME", str(cache / "huggingface")))
        patch.setenv("POCL_CACHE_DIR", os.environ.get("POCL_CACHE_DIR", str(cache / "pocl" / "kcache")))
        for kind in ("CACHE", "CONFIG", "DATA", "STATE"):
            patch.setenv(f"XDG_{kind}_HOME", str(home / kind.lower()))
        for folder in ("APPDATA", "LOCAL_APPDATA"):
            patch.setenv(f"WIN_PD_OVERRIDE_{folder}", str(home / folder.lower()))
        for option in ("MODEL", "DEVICE", "LIMITS", "PRECISION"):
            patch.delenv(f"TILESAM_{option}", raising=False)
        yield home
