"""Makes .venv and keeps it in step with pyproject.toml, on any system. Uses only the standard library.

Usage: python scripts/environment.py [app|test|bundle] [--check]
"""

import os
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = PROGRAMS / ("python.exe" if os.name == "nt" else "python")
REQUIREMENTS = {"app": ".", "test": ".[dev]", "bundle": ".[bundle]"}
PACKAGES = ("assets", "cli", "core", "gui", "kernels")

# An environment holds absolute paths, and packages for one version of Python.
_IDENTITY = VENV / "made-for"


def is_ready(purpose: str) -> bool:
    return _is_usable() and _holds(VENV / f"ready-for-{purpose}", _project())


def prepare(purpose: str) -> None:
    import subprocess
    import venv

    print(f"Setting up TileSAM in {VENV}. This takes a minute or two, once.", file=sys.stderr, flush=True)
    try:
        if not _is_usable():
            venv.create(VENV, clear=True, with_pip=True, symlinks=os.name != "nt")
            _IDENTITY.write_bytes(_identity())
        project = _project()
        # Standard output belongs to the command that follows, which may be writing JSON.
        install = [PYTHON, "-m", "pip", "install", "--disable-pip-version-check", "--editable", REQUIREMENTS[purpose]]
        subprocess.run(install, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=sys.stderr, check=True)
    except subprocess.CalledProcessError:
        sys.exit("TileSAM's libraries could not be installed; the lines above say why. Running this again resumes.")
    except OSError as error:
        sys.exit(f"TileSAM cannot be set up in {VENV}: {error.strerror}.")
    for served in {purpose, "app"}:
        (VENV / f"ready-for-{served}").write_bytes(project)


def link_packages() -> None:
    """mypy, import-linter and editors cannot follow setuptools' renaming of folders, so they are shown links."""
    links = ROOT / "build" / "types" / "tilesam"
    links.mkdir(parents=True, exist_ok=True)
    for package in PACKAGES:
        if not (links / package).is_symlink():
            (links / package).symlink_to(Path("..", "..", "..", package), target_is_directory=True)


def _is_usable() -> bool:
    return PYTHON.exists() and _holds(_IDENTITY, _identity())


def _identity() -> bytes:
    return os.fsencode(f"{ROOT}\nPython {sys.version_info.major}.{sys.version_info.minor}\n")


def _project() -> bytes:
    return (ROOT / "pyproject.toml").read_bytes()


def _holds(stamp: Path, expected: bytes) -> bool:
    return stamp.is_file() and stamp.read_bytes() == expected


def main(purpose: str = "app", option: str = "") -> int:
    if option == "--check":
        return 0 if is_ready(purpose) else 1
    if not is_ready(purpose):
        prepare(purpose)
    # Making links takes special rights on Windows.
    if purpose == "test" and os.name != "nt":
        link_packages()
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
