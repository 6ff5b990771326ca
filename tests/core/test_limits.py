import pytest

from tilesam.core.errors import InputError
from tilesam.core.limits import MIB, PROFILES, Limits, parse_caps, size_text


@pytest.mark.parametrize(
    ("text", "caps"),
    [
        (None, {}),
        ("", {}),
        ("max_groups=255,max_work_group=1", {"max_groups": 255, "max_work_group": 1}),
        (" MAX_BUFFER = 32 MiB , ", {"max_buffer": 32 * MIB}),
        ("local_memory=0,max_buffer=2m,max_buffer=4m", {"local_memory": 0, "max_buffer": 2 * MIB}),
        ("SGX544,max_work_group=64,max_groups=9", {**PROFILES["sgx544"], "max_groups": 9}),
        ({"max_groups": 7}, {"max_groups": 7}),
    ],
)
def test_caps_are_read(text, caps):
    assert parse_caps(text) == caps


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("voodoo2", "no limits profile 'voodoo2'"),
        ("max_speed=3", "no limit 'max_speed'"),
        ("max_groups=0", "from 1 up"),
        ("max_groups=-4", "not '-4'"),
        ("max_buffer=lots", "not 'lots'"),
    ],
)
def test_bad_caps_name_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_caps(text)


@pytest.mark.parametrize("profile", PROFILES)
def test_a_profile_never_loosens(profile):
    weak = Limits(max_work_group=2, local_memory=0, max_buffer=MIB, int64=0)
    tight = weak.tightened(PROFILES[profile])
    assert all(getattr(tight, name) <= getattr(weak, name) for name in vars(weak))


def test_sizes_read_well():
    assert [size_text(size) for size in (512, 1536, 64 * MIB)] == ["512 bytes", "1.5 KiB", "64 MiB"]
