"""What the Start menu runs with pythonw.exe."""

import sys

from tilesam.cli.launcher import windowed_main

sys.exit(windowed_main())
