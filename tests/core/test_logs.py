import os
import subprocess
import sys

import pytest

from tilesam.core.logs import MAX_LOG_BYTES

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="moves the log with XDG_STATE_HOME")


def run_logged(state_home, code):
    """Logging is global, so each case has a process of its own."""
    start = (
        "import logging, threading\nfrom tilesam.core.logs import log_file, start_logging\n"
        "start_logging()\nstart_logging()\nlog = logging.getLogger('tilesam.any')\n"
    )
    environment = os.environ | {"XDG_STATE_HOME": str(state_home), "LC_ALL": "C"}
    return subprocess.run([sys.executable, "-c", start + code], env=environment, capture_output=True, text=True)


def logged(state_home):
    (file,) = state_home.rglob("tilesam.log")
    return file.read_text(encoding="utf-8")


def test_a_record_is_written_once_whatever_its_characters(tmp_path):
    result = run_logged(tmp_path, r"log.warning('opened %s', '\u732b caf\udce9.jpg')")
    assert result.stderr == ""
    assert logged(tmp_path).count(r"WARNING tilesam.any: opened 猫 caf\udce9.jpg") == 1


@pytest.mark.parametrize("code", ["1 / 0", "threading.Thread(target=lambda: 1 / 0).start()"])
def test_an_uncaught_exception_reaches_both_log_and_terminal(tmp_path, code):
    result = run_logged(tmp_path, code)
    assert "ZeroDivisionError" in result.stderr
    assert "ZeroDivisionError" in logged(tmp_path)


def test_the_log_stays_bounded(tmp_path):
    run_logged(tmp_path, "for number in range(500): log.info('%d %s', number, 'x' * 10_000)")
    assert sum(file.stat().st_size for file in tmp_path.rglob("tilesam.log*")) <= 2 * MAX_LOG_BYTES
    assert ": 499 x" in logged(tmp_path)


def test_a_log_that_cannot_be_opened_stops_nothing(tmp_path):
    (tmp_path / "file").touch()
    result = run_logged(tmp_path / "file", "log.error('lost')")
    assert (result.returncode, result.stderr) == (0, "")
