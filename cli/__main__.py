"""`python -m tilesam.cli` is the same as `tilesam`."""

import sys

from tilesam.cli import main

sys.exit(main())
