"""Damaged, misleading and oversized files; and what opening a clip costs."""

import random
import socket
import struct
import subprocess
import sys
import threading
from contextlib import suppress

import av
import pytest
from PIL import Image

from support.clips import number_of, write_clip, write_frames
from tilesam.core import InputError
from tilesam.core.video import index, reader, video_file
from tilesam.core.video.clip import open_clip
from tilesam.core.video.kinds import is_video

FAST_START = {"container_options": {"movflags": "faststart"}}


def places(path):
    with av.open(path) as container:
        return [(packet.pos, packet.size) for packet in container.demux(video=0) if packet.size]


@pytest.mark.parametrize(("name", "options"), [("a.mp4", FAST_START), ("a.mkv", {}), ("a.webm", {}), ("a.avi", {})])
@pytest.mark.parametrize("into_frame", [0, 10])
def test_a_truncated_file_gives_what_decodes(tmp_path, name, options, into_frame):
    path = write_clip(tmp_path / name, 60, **options)
    path.write_bytes(path.read_bytes()[: places(path)[30][0] + into_frame])
    with open_clip(path) as clip:
        assert [number_of(frame.pixels) for frame in clip.frames()] == list(range(30))
        assert clip.notices == [f"{name} is cut short or damaged; its first 30 frames are used."]


def test_a_transport_stream_that_ends_within_a_packet_is_cut_short(tmp_path):
    path = write_clip(tmp_path / "a.ts", 20)
    path.write_bytes(path.read_bytes()[: places(path)[15][0] + 1])
    with open_clip(path) as clip:
        assert (len(clip), clip.notices) == (15, ["a.ts is cut short or damaged; its first 15 frames are used."])


def test_sound_that_outlasts_the_picture_is_no_damage(tmp_path):
    source = write_clip(tmp_path / "long.mkv", 60, sound="flac")
    with av.open(source) as given, av.open(tmp_path / "a.mkv", "w") as output:
        copies = [output.add_stream_from_template(stream) for stream in given.streams]
        for packet in given.demux():
            if packet.size and (packet.stream.type == "audio" or packet.pts < 400):
                packet.stream = copies[packet.stream.index]
                output.mux(packet)
    with open_clip(tmp_path / "a.mkv") as clip:
        assert (len(clip), clip.notices) == (10, [])


def test_a_frame_that_does_not_decode_keeps_the_numbers_after_it(tmp_path):
    path = write_clip(tmp_path / "a.mov", 20, codec="mjpeg", pixel_format="yuvj420p")
    data, (start, size) = bytearray(path.read_bytes()), places(path)[16]
    data[start : start + size] = bytes(size)
    path.write_bytes(data)
    expected = [15 if number == 16 else number for number in range(20)]
    with open_clip(path) as clip:
        assert [number_of(frame.pixels) for frame in clip.frames()] == expected
        assert [number_of(frame.pixels) for frame in clip.frames(reverse=True)] == expected[::-1]
        assert "damaged at frame 16" in clip.notices[0]


@pytest.mark.parametrize("name", ["a.mp4", "a.webm", "a.avi", "a.ts"])
def test_random_damage_gives_frames_or_a_sentence(tmp_path, name):
    whole, chance, opened = (
        write_clip(tmp_path / name, 20, sound="libopus" if "webm" in name else "mp2").read_bytes(),
        random.Random(0),
        0,
    )
    for _ in range(12):
        data = bytearray(whole)
        for _ in range(20):
            data[chance.randrange(len(data))] = chance.randrange(256)
        (tmp_path / name).write_bytes(data)
        with suppress(InputError), open_clip(tmp_path / name) as clip:
            assert [frame.pixels.shape[1::-1] for frame in clip.frames(reverse=True)] == [clip.size] * len(clip)
            assert clip.duration > clip.time(len(clip) - 1) >= 0
            opened += 1
    assert opened


def test_files_that_are_no_videos(tmp_path):
    whole = write_clip(tmp_path / "a.mp4", 20).read_bytes()
    Image.new("RGB", (8, 8)).save(tmp_path / "a.png")
    for content, message in [
        (b"", "is empty"),
        (whole[:500], "lacks the index"),
        (b"<html>Not found</html>", "not a kind of video"),
        ((tmp_path / "a.png").read_bytes(), "not a kind of video"),
    ]:
        (tmp_path / "a.mp4").write_bytes(content)
        with pytest.raises(InputError, match=message):
            open_clip(tmp_path / "a.mp4")
    with pytest.raises(InputError, match="does not exist"):
        open_clip(tmp_path / "gone.mp4")


@pytest.mark.parametrize("name", ["list.mp4", "list.m3u8", "list.ffconcat"])
def test_a_file_that_refers_to_others_is_not_followed(tmp_path, name):
    write_clip(tmp_path / "other.ts", 5)
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        for target in ("other.ts", f"http://127.0.0.1:{server.getsockname()[1]}/other.ts"):
            playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{target}\n#EXT-X-ENDLIST\n"
            for text in (playlist, f"ffconcat version 1.0\nfile {target}\n"):
                (tmp_path / name).write_text(text)
                with pytest.raises(InputError, match="refers to other files or addresses"):
                    open_clip(tmp_path / name)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_quicktime_reference_movie_is_not_followed(tmp_path):
    """Its index is whole, but says that the pictures are in a file beside it."""
    data = write_clip(tmp_path / "other.mov", 5).read_bytes()
    path, own = b"disk:other.mov", b"\0\0\0\x0curl \0\0\0\1"
    alias = bytes(10) + b"\4disk".ljust(40, b"\0") + b"\x09other.mov".ljust(80, b"\0") + b"\0\1\0\1" + bytes(16)
    alias = b"alis\0\0\0\0" + alias + struct.pack(">hh", 2, len(path)) + path + b"\xff\xff\0\0"
    entry = struct.pack(">I", len(alias) + 4) + alias
    changed = bytearray(data.replace(own, entry))
    for box in (b"moov", b"trak", b"mdia", b"minf", b"dinf", b"dref"):
        place = changed.rindex(box, 0, changed.index(b"alis")) - 4
        struct.pack_into(">I", changed, place, struct.unpack_from(">I", changed, place)[0] + len(entry) - len(own))
    (tmp_path / "reference.mov").write_bytes(changed)
    # FFmpeg finds the folder by its last forward slash.
    with av.open((tmp_path / "reference.mov").as_posix(), options={"enable_drefs": "1"}) as following:
        assert len(list(following.decode(video=0))) == 5
    with pytest.raises(InputError, match="in another file"):
        open_clip(tmp_path / "reference.mov")


@pytest.mark.parametrize("name", ["été 視頻.MP4", "take%03d.mp4", "a#b&c.mp4", "no extension"])
def test_a_name_is_only_a_name(tmp_path, name):
    with open_clip(write_clip(tmp_path / "a.mp4", 3).rename(tmp_path / name)) as clip:
        assert (len(clip), is_video(name)) == (3, "." in name)


def test_limits_are_refused_from_the_header(tmp_path, monkeypatch):
    (tmp_path / "huge.y4m").write_bytes(b"YUV4MPEG2 W16000 H9000 F25:1 C420\nFRAME\n" + bytes(1000))
    with pytest.raises(InputError, match="past the limit of 40 megapixels"):
        open_clip(tmp_path / "huge.y4m")
    with pytest.raises(InputError, match="past the limit of 12 hours"):
        open_clip(write_clip(tmp_path / "long.mkv", 2, milliseconds=[0, 13 * 3600_000]))
    for module in (index, video_file):
        monkeypatch.setattr(module, "MAX_FRAMES", 10)
    with pytest.raises(InputError, match="past the limit of 10 frames"):
        open_clip(write_clip(tmp_path / "a.mp4", 11))
    with open_clip(write_clip(tmp_path / "a.ts", 11)) as clip, pytest.raises(InputError, match="limit of 10 frames"):
        len(clip)


def test_a_decoder_refuses_a_frame_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("tilesam.core.video.source._DECODER_OPTIONS", {"max_pixels": "1000"})
    with pytest.raises(InputError, match="past the limit of 40 megapixels"):
        open_clip(write_clip(tmp_path / "a.avi", 2, codec="mjpeg", pixel_format="yuvj420p"))


def test_folders_that_are_no_clips(tmp_path):
    with pytest.raises(InputError, match="has no images"):
        open_clip(tmp_path)
    Image.new("RGB", (8, 8)).save(write_frames(tmp_path, 2) / "00002.png")
    with open_clip(tmp_path) as clip, pytest.raises(InputError, match=r"00002\.png is 8×8, but the frames"):
        list(clip.frames())
    Image.new("RGB", (8, 8)).save(tmp_path / "00001.jpg")
    with pytest.raises(InputError, match=r"00001\.jpg and 00001\.png would be the same frame"):
        open_clip(tmp_path)


def test_frames_come_while_the_index_is_still_being_built(tmp_path, monkeypatch):
    released, add = threading.Event(), index.FrameIndex._add

    def held_up(self, stamp):
        if len(self.table.stamps) == 30:
            released.wait(20)
        add(self, stamp)

    monkeypatch.setattr(index.FrameIndex, "_add", held_up)
    with open_clip(write_clip(tmp_path / "a.mp4", 90)) as clip:
        assert (number_of(clip.frame(0)), number_of(clip.frame(20)), clip.time(20)) == (0, 20, 0.8)
        assert (clip.is_indexed, clip.estimated_length, clip.rate) == (False, 90, 25)
        released.set()
        assert len(clip) == 90
    with pytest.raises(InputError, match="was closed"):
        clip.frame(5)


def test_going_backwards_keeps_few_frames_however_far_apart_the_keyframes(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "KEPT_BYTES", 100_000)
    with open_clip(write_clip(tmp_path / "a.mp4", 60, options={"g": "600", "sc_threshold": "1000000000"})) as clip:
        for number in reversed(range(60)):
            assert number_of(clip.frame(number)) == number
            assert len(clip._for_frames._kept) <= 100_000 // (96 * 64 * 3 // 2)


def test_a_folder_of_frames_needs_no_pyav(tmp_path):
    code = f"""import sys; sys.modules["av"] = None
from tilesam.core.video.clip import open_clip
print(len(open_clip({str(write_frames(tmp_path, 2))!r})))
open_clip("a.mp4")"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stdout == "2\n"
    assert "InputError: a.mp4 needs PyAV" in result.stderr


def test_a_tag_that_is_not_utf8_does_no_harm(tmp_path):
    path = write_clip(tmp_path / "a.avi", 3, prepare=lambda stream: stream.metadata.update(title="caf?"))
    assert b"caf?" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"caf?", "café".encode("latin-1")))
    with open_clip(path) as clip:
        assert number_of(clip.frame(2)) == 2
