"""The list of commands, and how their errors reach the user.

Every command's module is imported at each start, so each keeps its heavy imports inside its function.
"""

import logging
import traceback
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated

import typer

from tilesam.cli.bench import bench
from tilesam.cli.devices import devices
from tilesam.cli.export import export, import_
from tilesam.cli.inspect import inspect_model
from tilesam.cli.launcher import install_launcher
from tilesam.cli.options import SHARED_FLAGS
from tilesam.cli.run import run_model
from tilesam.cli.segment import segment
from tilesam.cli.terminal import notice
from tilesam.cli.window import window
from tilesam.core.errors import Cancelled, DeviceError, InputError, TileSamError

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    subcommand_metavar="[IMAGE|FOLDER ...] | COMMAND ...",
)

app.command("window")(window)
app.command("segment")(segment)
app.command("devices")(devices)
app.command("run")(run_model)
app.command("inspect")(inspect_model)
app.command("bench")(bench)
app.command("export")(export)
app.command("import")(import_)
app.command("install-launcher")(install_launcher)

_INTERRUPTED = 130
_log = logging.getLogger(__name__)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"TileSAM {version('tilesam')}")
        raise typer.Exit


@app.callback()
def _root(
    verbose: Annotated[bool, typer.Option("--verbose", help="Add the traceback to an error, in any command.")] = False,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    """Click an object, get its mask: MobileSAM on any OpenCL device.

    \b
    tilesam photo.jpg
    tilesam segment photo.jpg --point 200,150 -o mask.png
    """


def run(arguments: Sequence[str]) -> int:
    """Run a command line and return its exit status."""
    end_of_options = arguments.index("--") if "--" in arguments else len(arguments)
    verbose = "--verbose" in arguments[:end_of_options]
    rest = [word for word in arguments[:end_of_options] if word != "--verbose"] + list(arguments[end_of_options:])
    try:
        status = app(_with_command_first(rest), prog_name="tilesam", standalone_mode=False)
    except Exception as error:
        return _explain(error, verbose)
    return status if isinstance(status, int) else 0


def _with_command_first(arguments: list[str]) -> list[str]:
    """Shared options may come before the command, and no command means the window."""
    commands = [command.name for command in app.registered_commands if command.name]
    place = 0
    while place < len(arguments) and arguments[place].partition("=")[0] in SHARED_FLAGS:
        place += 1 if "=" in arguments[place] else 2
    word = arguments[place] if place < len(arguments) else ""
    if word in commands:
        return [word, *arguments[:place], *arguments[place + 1 :]]
    if word in ("-h", "--help", "--version"):
        return [word]
    if word == "help" and not Path(word).exists():
        return [*arguments[place + 1 : place + 2], "--help"]
    meant = get_close_matches(word, commands, n=1, cutoff=0.75)
    if meant and not Path(word).suffix and not Path(word).exists():
        raise InputError(f"There is no command or file '{word}'; did you mean '{meant[0]}'?")
    return ["window", *arguments]


def _explain(error: Exception, verbose: bool) -> int:
    if verbose:
        traceback.print_exception(error)
        if isinstance(error, DeviceError) and error.log:
            notice(error.log)
    sentence = _sentence(error)
    if sentence is None:
        _log.error("Unexpected error", exc_info=error)
        sentence = f"TileSAM hit a bug ({type(error).__name__}: {error}); run it again with --verbose to see where."
    _log.warning("%s", sentence)
    notice(sentence)
    if isinstance(error, typer.TyperException):
        return error.exit_code
    return _INTERRUPTED if isinstance(error, Cancelled) else 1


def _sentence(error: Exception) -> str | None:
    if isinstance(error, typer.TyperException):
        return " ".join(error.format_message().split())
    if isinstance(error, TileSamError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"Cannot use {error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    if isinstance(error, MemoryError):
        return "There is not enough memory for this."
    return None
