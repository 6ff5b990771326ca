"""The launcher on Windows: a Start menu shortcut, and "Open with" in the user's part of the registry."""

import os
import subprocess
import sys
import winreg
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from tilesam import assets
from tilesam.core.errors import TileSamError

assert sys.platform == "win32"

_CLASSES = r"Software\Classes"
_PROGRAM_ID = "TileSAM.Image"
_OPEN_WITH_KEYS = [
    rf"{_CLASSES}\.{suffix}\OpenWithProgids"
    for suffix in ("avif", "bmp", "gif", "heic", "heif", "jpeg", "jpg", "png", "tif", "tiff", "webp")
]
# Children first: a key that has any cannot be deleted.
_OWN_KEYS = [
    rf"{_CLASSES}\{_PROGRAM_ID}{key}"
    for key in (r"\shell\open\command", r"\shell\open", r"\shell", r"\Application", r"\DefaultIcon", "")
]
# Paths travel in the environment, so that PowerShell never reads them as code.
_MAKE_SHORTCUT = (
    "$ErrorActionPreference = 'Stop'; $link = (New-Object -ComObject WScript.Shell).CreateShortcut($env:LINK_FILE); "
    "$link.TargetPath = $env:LINK_TARGET; $link.Arguments = [string]$env:LINK_ARGUMENTS; "
    "$link.IconLocation = $env:LINK_ICON; $link.Save()"
)


def install(command: Sequence[str]) -> Path:
    icon = f"{assets.ICON_WINDOWS},0"
    _make_shortcut(command, icon)
    program = rf"{_CLASSES}\{_PROGRAM_ID}"
    open_command = subprocess.list2cmdline(command).replace("%", "%%") + ' "%1"'
    values = [
        (rf"{program}\shell\open\command", "", open_command),
        (rf"{program}\Application", "ApplicationName", "TileSAM"),
        (rf"{program}\Application", "ApplicationIcon", icon),
        (rf"{program}\DefaultIcon", "", icon),
        *((key, _PROGRAM_ID, "") for key in _OPEN_WITH_KEYS),
    ]
    for path, name, value in values:
        with winreg.CreateKey(winreg.HKEY_CURRENT_USER, path) as key:
            winreg.SetValueEx(key, name, 0, winreg.REG_SZ, value)
    return _shortcut()


def remove() -> bool:
    for path in _OPEN_WITH_KEYS:
        with suppress(FileNotFoundError), winreg.OpenKey(winreg.HKEY_CURRENT_USER, path, 0, winreg.KEY_WRITE) as key:
            winreg.DeleteValue(key, _PROGRAM_ID)
    for path in _OWN_KEYS:
        with suppress(FileNotFoundError):
            winreg.DeleteKey(winreg.HKEY_CURRENT_USER, path)
    was_installed = _shortcut().exists()
    _shortcut().unlink(missing_ok=True)
    return was_installed


def _shortcut() -> Path:
    return Path(os.environ["APPDATA"], "Microsoft", "Windows", "Start Menu", "Programs", "TileSAM.lnk")


def _make_shortcut(command: Sequence[str], icon: str) -> None:
    link = {
        "LINK_FILE": str(_shortcut()),
        "LINK_TARGET": command[0],
        "LINK_ARGUMENTS": subprocess.list2cmdline(command[1:]),
        "LINK_ICON": icon,
    }
    _shortcut().parent.mkdir(parents=True, exist_ok=True)
    powershell = ["powershell", "-NoProfile", "-NonInteractive", "-Command", _MAKE_SHORTCUT]
    if subprocess.run(powershell, env=os.environ | link, capture_output=True, check=False).returncode:
        raise TileSamError(f"PowerShell could not make the shortcut {_shortcut()}.")
