import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

from tilesam import assets

ROOT = Path(__file__).parents[2]
PACKAGES = ("assets", "cli", "core", "gui", "kernels")


def test_the_wheel_holds_every_module_kernel_and_asset_and_nothing_else(tmp_path):
    for package in (*PACKAGES, "scripts"):
        shutil.copytree(ROOT / package, tmp_path / package, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    for file in [ROOT / "pyproject.toml", ROOT / "LICENSE", *ROOT.glob("README.md")]:
        shutil.copy(file, tmp_path)
    files = [path for package in PACKAGES for path in (tmp_path / package).rglob("*") if path.is_file()]

    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True)

    (wheel,) = tmp_path.glob("dist/*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    expected = {f"tilesam/{path.relative_to(tmp_path).as_posix()}" for path in files}
    assert {name for name in names if ".dist-info/" not in name} == expected
    assert any(name.endswith("licenses/LICENSE") for name in names)


def test_every_dependency_is_credited():
    requirements = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    names = [re.match(r"[\w-]+", requirement)[0].lower() for requirement in requirements]
    credits = assets.CREDITS.read_text(encoding="utf-8").lower()
    assert [name for name in names if name not in credits] == []
