"""The set-up scripts and launchers, in a copy of the checkout, with stand-ins for apt, sudo and pip."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="runs shell scripts")

ROOT = Path(__file__).parents[2]
# Stands in for the venv module: the environment's "pip" only takes notes, and its "tilesam" tells its arguments.
FAKE_VENV = """
import os, pathlib, sys
def create(folder, **options):
    programs = pathlib.Path(folder, "bin")
    programs.mkdir(parents=True, exist_ok=True)
    with open(os.environ["CALLS"], "a") as calls:
        print("venv", file=calls)
    bodies = {
        "pip": 'echo "pip $*" >> "$CALLS"; echo chatter; exit "${PIP_STATUS:-0}"',
        "python": f'[ "$1" = -m ] && shift 2 && exec "${{0%/*}}/pip" "$@"; exec "{sys.executable}" "$@"',
        "tilesam": 'printf "[%s]" "$PWD" "$@"',
    }
    for name, body in bodies.items():
        (programs / name).write_text(f"#!/bin/sh\\n{body}\\n")
        (programs / name).chmod(0o755)
"""


class Checkout:
    def __init__(self, folder):
        self.root, self.tools, self.log = folder / "my 100% $checkout 猫", folder / "tools", folder / "calls"
        for part in ("scripts", "launchers"):
            shutil.copytree(ROOT / part, self.root / part)
        (self.root / "assets").mkdir()
        self.needs_library("libc.so.6 libc6")
        (self.root / "pyproject.toml").write_text("# first")
        self.tools.mkdir()
        (self.tools / "venv.py").write_text(FAKE_VENV)
        self.log.touch()
        self.fake("id", "echo 0")
        self.fake("apt-get", 'echo "apt-get $*" >> "$CALLS"')
        self.fake("sudo", 'echo sudo >> "$CALLS"; exec "$@"')
        self.environment = os.environ | {
            "PATH": f"{self.tools}:{os.environ['PATH']}",
            "PYTHON": sys.executable,
            "PYTHONPATH": str(self.tools),
            "CALLS": str(self.log),
        }

    def fake(self, name, body):
        (self.tools / name).write_text(f"#!/bin/sh\n{body}\n")
        (self.tools / name).chmod(0o755)

    def needs_library(self, line):
        (self.root / "assets" / "qt-libraries.txt").write_text(line + "\n")

    def run(self, script, *arguments, typed=None):
        keyboard, terminal = os.openpty()
        os.write(keyboard, (typed or "").encode())
        try:
            return subprocess.run(
                [self.root / script, *arguments],
                stdin=subprocess.DEVNULL if typed is None else terminal,
                cwd=self.tools,
                env=self.environment,
                capture_output=True,
                text=True,
                timeout=60,
            )
        finally:
            os.close(keyboard)
            os.close(terminal)

    def new_calls(self, program):
        calls = [line for line in self.log.read_text().splitlines() if line.startswith(program)]
        self.log.write_text("")
        return calls


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path)


@pytest.mark.parametrize("script", ["scripts/start", "launchers/TileSAM.command"])
def test_start_keeps_the_folder_the_arguments_and_standard_output(checkout, script):
    result = checkout.run(script, "a b.jpg", "--json")
    assert (result.returncode, result.stdout) == (0, f"[{checkout.tools}][a b.jpg][--json]")


def test_set_up_is_redone_only_when_the_project_changes(checkout):
    checkout.run("scripts/start")
    assert len(checkout.new_calls("pip install")) == 1
    assert checkout.run("scripts/start").stderr == ""
    assert checkout.new_calls("") == []

    (checkout.root / "pyproject.toml").write_text("# second")
    assert checkout.run("scripts/setup", "app", "--check").returncode == 1
    checkout.run("scripts/start")
    assert len(checkout.new_calls("pip install")) == 1


def test_a_moved_checkout_gets_a_new_environment(checkout):
    checkout.run("scripts/start")
    checkout.new_calls("")
    checkout.root = checkout.root.rename(checkout.root.with_name("moved"))
    checkout.run("scripts/start")
    assert checkout.new_calls("venv") == ["venv"]


def test_a_failed_install_is_explained_and_tried_again(checkout):
    checkout.environment["PIP_STATUS"] = "1"
    failed = checkout.run("scripts/start")
    assert (failed.returncode, failed.stdout) == (1, "")
    assert "could not be installed" in failed.stderr
    checkout.environment["PIP_STATUS"] = "0"
    assert checkout.run("scripts/start").returncode == 0
    assert len(checkout.new_calls("pip install")) == 2


def pretend(checkout, code):
    """Runs `code` at the start of every Python that the scripts start."""
    (checkout.tools / "sitecustomize.py").write_text(f"import os, platform, sys\n{code}\n")


def too_new(checkout):
    """`python3` claims a version that has no wheels, and no other is installed."""
    pretend(
        checkout,
        "import collections, subprocess, shutil\n"
        "Version = collections.namedtuple('Version', 'major minor micro')\n"
        "if 'OLDER' not in os.environ: sys.version_info = Version(3, 99, 0)",
    )
    del checkout.environment["PYTHON"]
    checkout.fake("python3", f'exec "{sys.executable}" "$@"')
    for minor in range(11, 15):
        checkout.fake(f"python3.{minor}", "exit 127")


def test_a_python_without_wheels_is_named_and_an_older_one_takes_over_once_installed(checkout):
    too_new(checkout)
    checkout.environment["PIP_STATUS"] = "1"
    assert "Python 3.99: install Python 3.1" in checkout.run("scripts/start").stderr

    checkout.fake("python3.12", f'OLDER=1 exec "{sys.executable}" "$@"')
    checkout.environment["PIP_STATUS"] = "0"
    assert checkout.run("scripts/start").returncode == 0
    assert "3.99" not in (checkout.root / ".venv/made-for").read_text()


def test_an_environment_that_never_worked_does_not_keep_its_interpreter(checkout):
    checkout.environment["PIP_STATUS"] = "1"
    checkout.run("scripts/start")
    checkout.fake("chosen", f'echo chosen >> "$CALLS"; exec "{sys.executable}" "$@"')
    checkout.environment["PYTHON"] = str(checkout.tools / "chosen")
    checkout.run("scripts/start")
    assert checkout.new_calls("chosen")


def test_a_console_that_would_close_waits_after_a_failure(checkout):
    checkout.environment["PIP_STATUS"] = "1"
    result = checkout.run("scripts/setup", "app", "--pause", typed="\n")
    assert result.returncode == 1
    assert "could not be installed" in result.stdout
    assert "Press Enter" in result.stdout


def test_on_macos_the_environment_moves_out_of_its_dot_folder(checkout):
    checkout.run("scripts/start")
    pretend(checkout, "import subprocess, shutil; sys.platform = 'darwin'")
    assert checkout.run("scripts/start").returncode == 0
    assert (checkout.root / ".venv").resolve() == checkout.root / "venv.nosync"
    assert checkout.run("scripts/setup", "app", "--check").returncode == 0


def test_the_linux_launcher_shows_a_failure_that_no_terminal_showed(checkout):
    checkout.environment["PIP_STATUS"] = "1"
    checkout.fake("gnome-terminal", "exit 1")
    checkout.fake("notify-send", 'echo "shown" $2 >> "$CALLS"')
    assert checkout.run("launchers/TileSAM.sh").returncode == 1
    assert "could not be installed" in checkout.new_calls("shown")[0]


def test_set_up_for_tests_adds_the_tools_and_links(checkout):
    (checkout.root / "core").mkdir()
    checkout.run("scripts/setup", "test")
    assert checkout.new_calls("pip")[0].endswith(".[dev]")
    assert (checkout.root / "build/types/tilesam/core").resolve() == checkout.root / "core"


def test_root_installs_what_is_missing_unasked(checkout):
    checkout.needs_library("libabsent.so.1 libabsent1\nlibc.so.6 libc6")
    checkout.run("scripts/system-packages")
    (install,) = checkout.new_calls("apt-get install")
    assert "libabsent1" in install.split()
    assert "libc6" not in install.split()


@pytest.mark.parametrize(("typed", "uses_sudo"), [("y\n", True), ("\n", True), ("no\n", False), (None, False)])
def test_sudo_is_used_only_after_a_yes(checkout, typed, uses_sudo):
    checkout.needs_library("libabsent.so.1 libabsent1")
    checkout.fake("id", "echo 1000")
    result = checkout.run("scripts/system-packages", typed=typed)
    assert result.returncode == 0
    assert "libabsent1" in result.stderr
    assert bool(checkout.new_calls("sudo")) == uses_sudo


def test_a_no_is_remembered(checkout):
    checkout.needs_library("libabsent.so.1 libabsent1")
    checkout.fake("id", "echo 1000")
    checkout.run("scripts/system-packages", typed="n\n")
    assert checkout.run("scripts/system-packages", typed="y\n").stderr == ""


def test_the_linux_launcher_opens_a_terminal_only_for_set_up(checkout):
    checkout.fake("gnome-terminal", 'echo terminal >> "$CALLS"; shift 2; exec "$@"')
    assert checkout.run("launchers/TileSAM.sh", "a b.jpg").stdout.endswith("[a b.jpg]")
    assert checkout.new_calls("terminal") == ["terminal"]
    assert checkout.run("launchers/TileSAM.sh", "a b.jpg").stdout.endswith("[a b.jpg]")
    assert checkout.new_calls("terminal") == []


def test_the_desktop_file_finds_its_checkout(checkout):
    checkout.run("scripts/setup")
    # `gio launch` drops the entry's location, so this calls the library as file managers do.
    double_click = (
        "import ctypes, os, sys; gio = ctypes.CDLL('libgio-2.0.so.0'); "
        "load = gio.g_desktop_app_info_new_from_filename; load.restype = ctypes.c_void_p; "
        "gio.g_app_info_launch(ctypes.c_void_p(load(os.fsencode(sys.argv[1]))), None, None, None)"
    )
    entry = checkout.root / "launchers" / "TileSAM.desktop"
    output = subprocess.check_output([sys.executable, "-c", double_click, entry], cwd="/", env=checkout.environment)
    assert output == b"[/]"
