"""The longest time for which the window does not answer, during each long job.

    python bench/stalls.py [JOB ...] [--model MODEL] [--where]

Toy models stand for a fast graphics card. With `--model` all models are real, and on a CPU they compete for its cores.
`--where` prints what each thread was doing in each stall of over 100 ms.
"""

import argparse
import gc
import os
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Iterator
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # As the window does, but here NumPy is imported before it.
sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from formats import write_set
from PIL import Image
from pulse import Pulse
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialog

from support.clips import moving_squares, write_clip
from support.display import x_server
from support.tour import write_models
from support.toy_finders import BLUE, RED, shelf
from support.user import User, wait_until
from support.video_user import centre
from tilesam import assets
from tilesam.gui.dialogs.importing import ImportDialog

MOST_SECONDS = 0.1
PHOTO_SIDE = 3500


def tell_where(pulse: Pulse, done: threading.Event) -> None:
    while not done.wait(0.03):
        if (silent := time.perf_counter() - pulse.beats[-1]) > 0.7 * MOST_SECONDS:
            for frame in sys._current_frames().values():
                calls = traceback.extract_stack(frame)[-5:]
                if calls[-1].name not in ("wait", "tell_where"):
                    print(f"  {silent:.2f} s:", *(f"{Path(each.filename).stem}.{each.name}" for each in calls))


def finish(user: User) -> None:
    wait_until(lambda: not user.state.open_images.loading)
    for _ in range(2):
        wait_until(lambda: user.state.idle, seconds=900)


def close_dialogs(user: User) -> None:
    for dialog in user.window.findChildren(QDialog):
        dialog.reject()
    user.activate()


def confirm(user: User) -> None:
    dialog = user.dialog(QDialog)
    QTest.keyClick(dialog, Qt.Key.Key_Return)


def large_photos(folder: Path, count: int) -> Path:
    folder.mkdir()
    for number in range(count):
        picture = shelf((64, 64 + 32 * (number % 3), RED), (160, 96, BLUE), (128, 192, RED))[0]
        Image.fromarray(picture).resize((PHOTO_SIDE, PHOTO_SIDE)).save(folder / f"{number}.jpg")
    return folder


# Each job prepares, then yields the name of a step before it takes that step.


def listing(user: User, folder: Path) -> Iterator[str]:
    for part in range(2):
        (many := folder / str(part)).mkdir(parents=True)
        Image.new("RGB", (1920, 1080)).save(many / "0.jpg")
        for number in range(1, 50_000):
            os.link(many / "0.jpg", many / f"{number}.jpg")
    yield "Open 100,000 images"
    user.drop(folder)
    finish(user)
    yield "Filter them by name"
    user.state.filtering.change(name="77")


def data_set(user: User, folder: Path) -> Iterator[str]:
    write_set(folder, 20_000)
    yield "Open 1,000 images and read their labels"
    user.drop(folder)
    user.answer("Import…")
    start = user.dialog(ImportDialog).start
    yield "Import 20,000 objects"
    start.click()
    finish(user)
    close_dialogs(user)
    for name, keys in (("Count them", "Ctrl+U"), ("Show all crops of a class", "Ctrl+G")):
        yield name
        user.press(keys)
        finish(user)
        close_dialogs(user)
    yield "Export them"
    user.press("Ctrl+E")
    confirm(user)
    finish(user)
    close_dialogs(user)
    yield "Undo the import"
    user.press("Ctrl+Z")


def cut_outs(user: User, folder: Path) -> Iterator[str]:
    user.drop(large_photos(folder, 4))
    yield "Find the subjects of 12-megapixel photos"
    user.press("Ctrl+B")
    sheet = user.dialog(QDialog)
    finish(user)
    yield "Save their cut-outs"
    sheet.save_requested.emit()
    user.choose_file(folder)


def finding(user: User, folder: Path) -> Iterator[str]:
    user.drop(large_photos(folder, 4))
    yield "Find by text in 12-megapixel photos"
    user.press("Ctrl+F")
    QTest.keyClicks(QApplication.focusWidget(), "bottle, can")
    user.press("Return")
    yield "Segment everything in one"
    user.press("Ctrl+Shift+A")
    yield "Add and measure what it found"
    user.press("Return", "Ctrl+M")


def video(user: User, folder: Path) -> Iterator[str]:
    folder.mkdir()
    pictures, labels = moving_squares(60, (1920, 1080))
    clip = write_clip(folder / "clip.mp4", pictures)
    yield "Open a 1080p video"
    user.drop(clip)
    finish(user)
    for number in (1, 2):
        user.click(centre(labels[0], number))
        user.press("Return")
    yield "Track two objects through 60 frames"
    user.press("T")
    yield "Export the clip"
    user.press("Ctrl+E")
    confirm(user)


def run(user: User, steps: Iterator[str], where: bool) -> None:
    name = next(steps)
    finish(user)
    while name:
        done = threading.Event()
        with Pulse() as pulse:
            if where:
                threading.Thread(target=tell_where, args=(pulse, done), daemon=True).start()
            following = next(steps, "")
            finish(user)
        done.set()
        print(f"| {name} | {pulse.seconds:.1f} s | {1000 * pulse.stall:.0f} ms |", flush=True)
        name = following
    close_dialogs(user)
    user.state.open_images.close()
    finish(user)


def main() -> None:
    jobs = {job.__name__: job for job in (data_set, cut_outs, finding, video, listing)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("jobs", nargs="*", default=list(jobs), metavar="JOB", help=", ".join(jobs))
    parser.add_argument("--model")
    parser.add_argument("--where", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, x_server(1920, 1080) as display:
        model, models = (options.model, {}) if options.model else write_models(Path(scratch) / "models")
        os.environ.update(display.environment, XDG_CONFIG_HOME=scratch, XDG_DATA_HOME=scratch, **models)
        # The first image lays out the tools, which is no job.
        user = User(assets.SAMPLE_PHOTO, model=model, device="auto" if options.model else "onnxruntime").settle()
        user.window.resize(1920, 1080)
        gc.freeze()  # As the app does once it has started.
        print("| Job | Takes | Longest stall |\n|---|---|---|")
        for name in options.jobs:
            run(user, jobs[name](user, Path(scratch) / name), options.where)
        user.leave()
        QApplication.instance().shutdown()


if __name__ == "__main__":
    main()
