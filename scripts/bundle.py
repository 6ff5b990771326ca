"""Builds the self-contained app for this system in dist/. Usage: python3 scripts/bundle.py"""

import os
import subprocess
import sys

import environment
from environment import PYTHON, ROOT


def main() -> int:
    if os.name == "nt":
        environment.main("bundle")
    elif status := subprocess.call([ROOT / "scripts" / "setup", "bundle"]):
        return status
    recipe = ROOT / "scripts" / "bundling" / "tilesam.spec"
    folders = ["--workpath", ROOT / "build" / "bundle", "--distpath", ROOT / "dist"]
    return subprocess.call([PYTHON, "-P", "-m", "PyInstaller", "--noconfirm", "--clean", *folders, recipe])


if __name__ == "__main__":
    sys.exit(main())
