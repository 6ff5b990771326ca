"""Windows: double-click to open TileSAM, or drop photos on this file. Only the first start shows a console."""

import ctypes
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def refuse(sentence):
    error_icon = 0x10
    ctypes.windll.user32.MessageBoxW(None, sentence, "TileSAM", error_icon)
    sys.exit(1)


def main():
    if sys.version_info < (3, 11):  # noqa: UP036 (Windows runs this with whichever Python is installed.)
        refuse("TileSAM needs Python 3.11 or newer, from https://www.python.org/downloads/.")
    sys.path.insert(0, str(ROOT / "scripts"))
    import environment

    if not environment.is_ready("app"):
        set_up = [str(Path(sys.executable).with_name("python.exe")), environment.__file__]
        if subprocess.run(set_up, creationflags=subprocess.CREATE_NEW_CONSOLE).returncode:
            refuse(
                f"TileSAM could not be set up. Check the network, or run 'py \"{environment.__file__}\"' to see why."
            )
    subprocess.Popen([str(environment.PROGRAMS / "tilesam-window.exe"), *sys.argv[1:]])


if __name__ == "__main__":
    main()
