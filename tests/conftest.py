"""Settings for every test."""

from contextlib import suppress

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

pytest_plugins = [
    "support.display",
    "support.drivers",
    "support.homes",
    "support.known_models",
    "support.models",
    "support.toy_finders",
    "support.toy_tracker",
]


@pytest.fixture
def symbolic_links(tmp_path_factory):
    """Windows makes them only in developer mode, and Wine reports success without making one."""
    link = tmp_path_factory.mktemp("link") / "link"
    with suppress(OSError):
        link.symlink_to(__file__)
    if not link.is_symlink():
        pytest.skip("needs symbolic links")


@pytest.fixture(autouse=True)
def quick_tests_compile_nothing(request, monkeypatch):
    def refuse(*_):
        pytest.fail("This test compiles a kernel, so it must be marked slow.")

    if not request.node.get_closest_marker("slow"):
        monkeypatch.setattr("tilesam.core.executor.programs.Programs._build", refuse)
