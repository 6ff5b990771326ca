"""What goes into the bundle beyond the imports that PyInstaller can see, and what stays out."""

import re
import shutil
import sys
import sysconfig
import tomllib
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]

# imagecodecs loads each codec by name. These serve TIFF, 16-bit PNG and ICC; the others would add tens of megabytes.
# jpeg8 is the name of jpeg in versions for Python 3.11.
_CODECS = "shared shared_cython imcd cms png zlib deflate zstd lzma jpeg jpeg8 ljpeg jpeg2k webp ccitt lerc"
IMPORTED_BY_NAME = ["av", "onnxruntime", "pyopencl", "pyopencl.invoker", "qtawesome"]
IMPORTED_BY_NAME += [f"imagecodecs._{codec}" for codec in _CODECS.split()]

# readline is under the GPL. The rest are optional imports of our libraries that a development environment may hold.
UNWANTED_MODULES = ["readline", "tkinter", "hypothesis", "mypy", "pytest", "setuptools", "torch"]

# Qt plugins that a desktop app never loads. The virtual keyboard is also under the GPL.
# On Windows, OpenCV loads its FFmpeg, and Qt its software OpenGL, only for work that we never ask of them.
UNWANTED_FILES = re.compile(
    r"virtualkeyboard|eglfs|egldeviceintegrations|linuxfb|minimalegl|vkkhr|qvnc|qgtk3|qpdf|qt6(pdf|qml|quick)"
    r"|plugins[/\\]generic|qt[/\\]translations|opencv_videoio_ffmpeg|opengl32sw",
    re.IGNORECASE,
)

# On Linux the OpenCL driver shares our process and needs the system's own, often newer, C++ runtime and the like.
# So only those system libraries are taken that desktops often lack, or have under another version's name.
SYSTEM_LIBRARIES = [
    f"lib{name}*" for name in ("xcb-", "xkbcommon", "bz2", "crypto", "ffi", "lzma", "mpdec", "sqlite3", "ssl")
]


def stage_sources(folder: Path) -> None:
    """Lay the packages out under their installed names, as PyInstaller cannot follow an editable install."""
    shutil.rmtree(folder, ignore_errors=True)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    for package, source in project["tool"]["setuptools"]["package-dir"].items():
        shutil.copytree(ROOT / source, folder / package.replace(".", "/"), ignore=shutil.ignore_patterns("__pycache__"))


def module_names(folder: Path) -> list[str]:
    """All of our modules: several are imported only by name."""
    modules = (".".join(path.relative_to(folder).with_suffix("").parts) for path in folder.rglob("*.py"))
    return [name.removesuffix(".__init__") for name in modules if not name.endswith("__main__")]


def data_files(folder: Path) -> list[tuple[str, str]]:
    """Kernels, assets and style sheets, each with its folder in the bundle."""
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".py")
    return [(str(path), str(path.parent.relative_to(folder))) for path in files]


def write_licenses(folder: Path) -> None:
    # Qt's wheels carry no licence text, so the LGPL, and the GPL that it extends, are kept here.
    shutil.copytree(HERE / "licenses", folder, dirs_exist_ok=True)
    shutil.copy(ROOT / "assets" / "CREDITS.md", folder)
    for text in [*Path(sysconfig.get_path("stdlib")).glob("LICENSE.txt"), *Path(sys.base_prefix).glob("LICENSE*.txt")]:
        shutil.copy(text, folder / "Python.txt")
    libraries = _with_requirements("tilesam", {})
    libraries.pop("av", None)  # The bundle's is not pip's: see video.py.
    for library in libraries.values():
        for file in library.files or []:
            if re.match(r"licen[cs]e|copying|notice|thirdpartynotices", file.name, re.IGNORECASE):
                (folder / library.name / file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(file.locate(), folder / library.name / file)
    versions = sorted(f"{library.name} {library.version}\n" for library in libraries.values())
    (folder / "versions.txt").write_text("".join(versions), encoding="utf-8")


def _with_requirements(name: str, found: dict[str, metadata.Distribution]) -> dict[str, metadata.Distribution]:
    library = metadata.distribution(name)
    if library.name not in found:
        found[library.name] = library
        for requirement in map(Requirement, library.requires or []):
            if requirement.marker is None or requirement.marker.evaluate({"extra": ""}):
                _with_requirements(requirement.name, found)
    return found
