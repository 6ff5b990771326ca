"""The launcher on freedesktop.org desktops: a desktop entry and its icon in the user's data folder."""

import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from platformdirs import user_data_path

from tilesam import assets
from tilesam.core.errors import InputError

_ENTRY = Path("applications", "tilesam.desktop")
_ICONS = {
    Path("icons", "hicolor", "scalable", "apps", "tilesam.svg"): assets.ICON_SVG,
    Path("icons", "hicolor", "256x256", "apps", "tilesam.png"): assets.ICON_PNG,
}
_STRING_ESCAPES = str.maketrans({"\\": r"\\", "\n": r"\n", "\t": r"\t", "\r": r"\r"})


def install(command: Sequence[str]) -> Path:
    template = assets.DESKTOP_ENTRY.read_text(encoding="utf-8")
    try:
        entry = template.replace("Exec=tilesam", f"Exec={_exec_value(command)}").encode()
    except UnicodeEncodeError:
        raise InputError(f"A menu entry cannot start {command[0]!r}, as that path is not valid UTF-8.") from None
    files = {_ENTRY: entry} | {place: icon.read_bytes() for place, icon in _ICONS.items()}
    for place, content in files.items():
        target = user_data_path() / place
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content)
    _refresh_open_with()
    return user_data_path() / _ENTRY


def remove() -> bool:
    installed = [path for place in (_ENTRY, *_ICONS) if (path := user_data_path() / place).exists()]
    for path in installed:
        path.unlink()
    if installed:
        _refresh_open_with()
    return bool(installed)


def _exec_value(command: Sequence[str]) -> str:
    # The specification bars "=" from a program's path, and GLib looks for the program before it turns %% into %.
    if re.search("[=%]", command[0]):
        command = ["sh", "-c", 'exec "$0" "$@"', *command]
    # Two layers: each argument is quoted, then the line is escaped like any other string value.
    quoted = ('"' + re.sub(r'["`$\\]', r"\\\g<0>", word).replace("%", "%%") + '"' for word in command)
    return " ".join(quoted).translate(_STRING_ESCAPES)


def _refresh_open_with() -> None:
    """GTK desktops read "Open with" from an index. Those that lack this tool keep their own."""
    if tool := shutil.which("update-desktop-database"):
        subprocess.run([tool, (user_data_path() / _ENTRY).parent], capture_output=True, check=False)
