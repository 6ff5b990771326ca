"""The Windows installer's whole life under Wine: install, every job, the window both ways, uninstall."""

import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import wine
from bundling.gpl_check import gpl_parts
from environment import ROOT
from installs import jobs, window
from installs.user import User, require

from support.display import Display, wait_for

_SETUP = ROOT / "dist" / "TileSAM-setup.exe"
_PROGRAM_ID = "TileSAM.Image"
_KEYS = (rf"HKCU\Software\Classes\{_PROGRAM_ID}", r"HKCU\Software\Microsoft\Windows\CurrentVersion\Uninstall\TileSAM")


def _under_wine(*command: str | Path) -> list[str]:
    return wine.in_debian("/usr/bin/wine", *command)


def _on_windows(path: str | Path) -> str:
    return "Z:" + str(path).replace("/", "\\")


@contextmanager
def _ending_wine() -> Iterator[None]:
    try:
        yield
    finally:
        subprocess.run(wine.in_debian("/usr/bin/wineserver", "--kill"), check=False)


def _wait_until_all_has_ended(user: User) -> None:
    user.run(*wine.in_debian("/usr/bin/wineserver", "--wait"))


def check(user: User, model: str | None, screenshot: Path) -> None:
    require(_SETUP.exists(), "there is no installer; run scripts/wine.py bundle first")
    (data,) = wine.DRIVE.glob("users/*/AppData/Local")
    folder, log = data / "Programs" / "TileSAM", data / "tilesam" / "Logs" / "tilesam.log"
    shortcut = data.parent / "Roaming/Microsoft/Windows/Start Menu/Programs/TileSAM.lnk"
    shutil.rmtree(data / "tilesam", ignore_errors=True)
    user.environment |= {name: _on_windows(path) for name, path in user.environment.items() if "TILESAM" in name}

    def registered() -> list[bool]:
        return [user.run(*_under_wine("reg", "query", key), check=False).returncode == 0 for key in _KEYS]

    with _ending_wine(), window.screen_for(user, screenshot) as display:
        user.run(*_under_wine(_SETUP, "/S"))
        require(shortcut.exists() and all(registered()), "the installer left no shortcut or no registry entries")
        require(not (parts := gpl_parts(folder)), f"these are under the GPL: {parts}")
        user.program = [*_under_wine(folder / "tilesam.exe")]
        jobs.do_every_job(user, model, has_video=(folder / "_internal" / "av").exists())
        _use_the_window(user, display, shortcut, screenshot)
        _open_with(user, display, screenshot)
        window.require_clean_log(log)

        user.run(*_under_wine(folder / "uninstall.exe", "/S"))
        _wait_until_all_has_ended(user)
        require(not (folder.exists() or shortcut.exists() or any(registered())), "the uninstaller left something")
        print("  uninstalled", flush=True)


def _use_the_window(user: User, display: Display, shortcut: Path, screenshot: Path) -> None:
    photo = window.write_photo(user.home / "photos")
    user.start(*_under_wine("start", "/unix", shortcut))
    display.focus("^TileSAM$")
    wait_for(lambda: display.xdotool("key", "ctrl+o", "sleep", 5) or display.find("^Open"), "the Open dialog")
    window.answer(display, "^Open", _on_windows(photo))
    window.click_and_save(display, photo, screenshot, _on_windows)
    _quit(user, display)


def _open_with(user: User, display: Display, screenshot: Path) -> None:
    """As Explorer does it: through the program that is registered for the file's type."""
    listed = user.run(*_under_wine("reg", "query", r"HKCU\Software\Classes\.png\OpenWithProgids")).stdout
    require(_PROGRAM_ID in listed, 'TileSAM is not in "Open with" for PNG files')
    # Windows merges the user's file types with the machine's. Wine reads only the machine's.
    user.run(*_under_wine("reg", "copy", _KEYS[0], rf"HKLM\Software\Classes\{_PROGRAM_ID}", "/s", "/f"))
    photo = window.write_photo(user.home / "été 100% 猫")
    user.start(*_under_wine("start", "/ProgIDOpen", _PROGRAM_ID, _on_windows(photo)))
    window.click_and_save(display, photo, screenshot, lambda path: path.name)
    _quit(user, display)


def _quit(user: User, display: Display) -> None:
    display.xdotool("key", "ctrl+q")
    _wait_until_all_has_ended(user)
