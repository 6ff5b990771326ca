"""`tilesam [IMAGE|FOLDER ...]`"""

from pathlib import Path
from typing import Annotated

import typer

from tilesam.cli.options import DeviceOption, LimitsOption, ModelOption, PrecisionOption


def window(
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="IMAGE|FOLDER", readable=False, help="What to open.")
    ] = None,
    model: ModelOption = "auto",
    device: DeviceOption = "auto",
    limits: LimitsOption = None,
    precision: PrecisionOption = "auto",
) -> None:
    """Open the window. This is what runs when no command is named."""
    from tilesam.core.engine.settings import Settings
    from tilesam.gui.startup import explained_imports

    Settings.parse(device, limits, precision)  # A typing mistake is best answered where it was typed.

    with explained_imports():
        from tilesam.gui.app import run

    raise typer.Exit(run(paths or [], model=model, device=device, limits=limits, precision=precision))
