"""`tilesam run`"""

import errno
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tilesam.cli.options import DeviceOption, LimitsOption, ReportOption
from tilesam.cli.terminal import deliver_report, progress_bar, require_writable
from tilesam.core.errors import InputError

if TYPE_CHECKING:
    from tilesam.core.graph.nodes import Array

ModelArgument = Annotated[Path, typer.Argument(metavar="MODEL.onnx", help="Any ONNX model.", show_default=False)]
InputOption = Annotated[
    list[str] | None,
    typer.Option("--input", metavar="NAME=FILE.npy", help="An input of the model. Repeat it for each."),
]


def run_model(
    model: ModelArgument,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="OUT.npz", help="Gets each output by its name.")],
    inputs: InputOption = None,
    device: DeviceOption = "auto",
    limits: LimitsOption = None,
    report: ReportOption = None,
) -> None:
    """Run any ONNX model on arrays from .npy files."""
    from tilesam.core.api.session import Session
    from tilesam.core.files import same_file

    require_writable(output, report)
    files = {name: Path(text) for name, text in named(inputs, "--input", "NAME=FILE.npy").items()}
    for written in filter(None, (output, report)):
        if any(same_file(written, read) for read in (model, *files.values())):
            raise InputError(f"Cannot write {written}: it is one of the files being read.")
    if report and same_file(report, output):
        raise InputError(f"Cannot write both the outputs and the report to {output}.")
    feeds = {name: read_array(path) for name, path in files.items()}
    with progress_bar() as progress, Session(model, device, limits, progress=progress) as session:
        results = session.run(None, feeds, progress=progress)
    _write_arrays(output, {port.name: result for port, result in zip(session.get_outputs(), results, strict=True)})
    deliver_report(session.report, report)


def named(pairs: list[str] | None, flag: str, form: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for pair in pairs or ():
        name, _, text = pair.partition("=")
        if not name or not text:
            raise InputError(f"{flag} takes {form}, not '{pair}'.")
        if name in found:
            raise InputError(f"{flag} gives '{name}' twice.")
        found[name] = text
    return found


def read_array(path: Path) -> "Array":
    """Mapped, so that a header which claims more than the file holds takes no memory."""
    import numpy as np

    try:
        return np.asarray(np.lib.format.open_memmap(path, "r"))
    except (OSError, ValueError, OverflowError) as error:
        # Windows reports a lack of memory for a map that is longer than its file.
        if isinstance(error, OSError) and error.errno != errno.ENOMEM:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from error
        raise InputError(f"{path.name} is damaged, incomplete or not an array of numbers from numpy.save.") from error


def _write_arrays(path: Path, results: dict[str, Any]) -> None:
    """As numpy.savez, which cannot take an output that is named like one of its own parameters."""
    import numpy as np

    from tilesam.core.files import replacing

    for name, result in results.items():
        if not isinstance(result, np.ndarray):
            raise InputError(
                f"The output {name!r} is not a tensor, so an .npz file cannot hold it; use Session in Python."
            )
    with replacing(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        for name, result in results.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                np.save(entry, result.astype(str) if result.dtype.hasobject else result, allow_pickle=False)
