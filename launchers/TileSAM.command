#!/bin/sh
# macOS: double-click to open TileSAM. The first start sets it up.
exec "$(dirname -- "$0")/../scripts/start" "$@"
