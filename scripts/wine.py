"""Runs TileSAM's Windows side on Linux: Wine 10, Python for Windows, and Intel's OpenCL driver for the CPU.

    python3 scripts/wine.py test [PYTEST ARGUMENTS]
    python3 scripts/wine.py bundle [BUNDLE ARGUMENTS]     the bundle, and its installer in dist/
    python3 scripts/wine.py run PROGRAM [ARGUMENTS]       such as: run .venv/Scripts/tilesam devices

Each works in C:\\tilesam, a copy of this checkout that is brought up to date first. All is kept in build/wine, or in
$TILESAM_WINE. It needs micromamba and Debian's mmdebstrap, bubblewrap and nsis, and root for the first set-up.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import installer
from environment import ROOT

HOME = Path(os.environ.get("TILESAM_WINE") or ROOT / "build" / "wine").absolute()
DEBIAN, PREFIX = HOME / "debian", HOME / "prefix"
DRIVE = PREFIX / "drive_c"
CHECKOUT = DRIVE / "tilesam"

_INTEL_WHEELS = ("intel-opencl-rt", "intel-cmplr-lib-rt", "tbb", "tcmlib")
_INTEL = r"C:\intel\Library\bin"
_SHARED_SETTINGS = ("/etc/hosts", "/etc/resolv.conf", "/etc/ssl", "/etc/passwd")
_VARIABLES = {
    "WINEPREFIX": str(PREFIX),
    "WINEDEBUG": os.environ.get("WINEDEBUG", "-all"),
    # Wine's own C runtime lacks functions that NumPy calls. The next three would offer downloads, or write Linux
    # menus. The mount manager makes every look at a file ten times slower.
    "WINEDLLOVERRIDES": "ucrtbase=n,b;mscoree,mshtml,winemenubuilder.exe,mountmgr.sys=",
    "WINEPATH": _INTEL,
    "XDG_RUNTIME_DIR": str(HOME),
    "LC_ALL": "C.UTF-8",
    "PIP_CONSTRAINT": r"C:\constraints.txt",
    # Wine reports success without making a link, which would leave a download with no file.
    "HF_HUB_DISABLE_SYMLINKS": "1",
    "PIP_COMPILE": "0",
    "PYTHONDONTWRITEBYTECODE": "",
    **{name: f"Z:{os.environ[name]}" for name in ("SSL_CERT_FILE", "SSL_CERT_DIR") if name in os.environ},
}


def in_debian(*command: str | Path) -> list[str]:
    """Debian 12's Wine 8 cannot run Python's wheels, so Debian 13's programs are laid over the system's."""
    mounts = ["--dev-bind", "/", "/", "--ro-bind", DEBIAN / "usr", "/usr", "--bind", DEBIAN / "etc", "/etc"]
    mounts += [word for path in _SHARED_SETTINGS for word in ("--ro-bind-try", path, path)]
    settings = [word for name, value in _VARIABLES.items() for word in ("--setenv", name, value)]
    return list(map(str, ["bwrap", *mounts, *settings, *command]))


def wine(*command: str | Path) -> None:
    if status := subprocess.call(in_debian("/usr/bin/wine", *command), cwd=CHECKOUT if CHECKOUT.exists() else HOME):
        sys.exit(status)


def set_up() -> None:
    """Each step is done once, and again if it was interrupted."""
    HOME.mkdir(parents=True, exist_ok=True)
    for step in (_install_wine, _make_prefix, _install_python, _install_opencl):
        stamp = HOME / f"done{step.__name__}"
        if not stamp.exists():
            step()
            stamp.touch()


def _install_wine() -> None:
    shutil.rmtree(DEBIAN, ignore_errors=True)
    packages = "--include=wine,wine64,fonts-dejavu-core"
    subprocess.run(["mmdebstrap", "--variant=essential", packages, "trixie", DEBIAN], check=True)


def _make_prefix() -> None:
    wine("wineboot", "--init")
    shutil.copytree(DEBIAN / "usr/share/fonts/truetype/dejavu", DRIVE / "windows" / "Fonts", dirs_exist_ok=True)
    # Later versions of Qt need system libraries that Wine 10 lacks.
    (DRIVE / "constraints.txt").write_text("PySide6-Essentials==6.8.*\n", encoding="ascii")


def _install_python() -> None:
    where = ["--platform", "win-64", "--prefix", DRIVE / "python", "--channel", "conda-forge"]
    subprocess.run(["micromamba", "create", "--yes", "--quiet", *where, "python=3.12", "micromamba"], check=True)
    # Where Windows has it, and so where a virtual environment and the bundle look.
    shutil.copy(DRIVE / "python" / "ucrtbase.dll", DRIVE / "windows" / "system32")


def _install_opencl() -> None:
    for_windows = ["--platform", "win_amd64", "--only-binary=:all:", "--no-deps", "--target", DRIVE / "intel"]
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", *for_windows, *_INTEL_WHEELS], check=True)
    driver = ["/v", rf"{_INTEL}\intelocl64.dll", "/t", "REG_DWORD", "/d", "0", "/f"]
    wine("reg", "add", r"HKLM\SOFTWARE\Khronos\OpenCL\Vendors", *driver)


def copy_checkout() -> None:
    """Files that git ignores stay as they are on both sides, as each system has its own .venv and build folder."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = set(os.fsdecode(subprocess.check_output(listing, cwd=ROOT)).split("\0"))
    names = {name for name in names if (ROOT / name).is_file()}
    record = HOME / "copied"
    for gone in set(record.read_text(encoding="utf-8").splitlines()) - names if record.exists() else ():
        (CHECKOUT / gone).unlink(missing_ok=True)
    for name in names:
        (CHECKOUT / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(ROOT / name, CHECKOUT / name)
    record.write_text("\n".join(names), encoding="utf-8")


def main(action: str = "", *arguments: str) -> None:
    if action not in ("test", "bundle", "run"):
        sys.exit(__doc__)
    set_up()
    copy_checkout()
    python = r"C:\python\python.exe"
    if action == "test":
        wine(python, r"scripts\environment.py", "test")
        wine(r".venv\Scripts\python.exe", "-m", "pytest", *arguments)
    elif action == "bundle":
        # The bundle's build looks there for micromamba, and for the libraries that Python's own modules need.
        _VARIABLES["WINEPATH"] = r"C:\python\Library\bin"
        wine(python, r"scripts\bundle.py", *arguments)
        installer.build(CHECKOUT / "dist" / "TileSAM")
    else:
        wine(*arguments)


if __name__ == "__main__":
    main(*sys.argv[1:])
