"""Real workers. Speeds are given by the test, except where one is only required to be a plausible number."""

import sys

import onnx
import pytest

from support.drivers import two_shapes
from support.reference_cases import iou
from tilesam.core import Segmenter
from tilesam.core.engine.client.device_check import check_until_good
from tilesam.core.engine.client.process import take_worker
from tilesam.core.engine.devices.fallback import FallbackChain
from tilesam.core.engine.protocol.device_choice import ONNX_RUNTIME
from tilesam.core.engine.protocol.requests import ListDevices, OpenDevice, ProbeDevice
from tilesam.core.executor import Device
from tilesam.core.executor.speed import measure_speed
from tilesam.core.progress import unwatched

pytestmark = pytest.mark.slow

IMAGE, SQUARE, _ = two_shapes()


def finds_square(sam):
    return iou(sam.predict([(60, 60)], embedding=sam.encode(IMAGE)).mask, SQUARE) > 0.95


def test_a_real_device_and_onnx_runtime_are_both_timed():
    speed = measure_speed(Device(0))
    assert 0 < speed.device < float("inf") and 0 < speed.runtime < float("inf")


def test_the_timed_product_suits_an_onnx_runtime_older_than_onnx_and_a_refusal_is_not_the_devices_fault(monkeypatch):
    def refuse(model, *_):
        versions.append(onnx.load_from_string(model).ir_version)
        raise RuntimeError("Unsupported model")

    versions = []
    monkeypatch.setattr("onnxruntime.InferenceSession", refuse)
    speed = measure_speed(Device(0))
    assert (versions, speed.device > 0, speed.runtime) == ([8], True, 0)


def test_a_slow_device_is_passed_over_until_it_is_named(driver, toy_model):
    driver.set(gflops=[0.5])
    with Segmenter(toy_model) as sam:
        (fallback,) = sam.report.fallbacks
        assert (fallback.what, fallback.instead, sam.report.backend) == ("Chip A", ONNX_RUNTIME, "onnxruntime")
        assert "0.5 GFLOP/s" in fallback.why and "100 GFLOP/s" in fallback.why
        assert finds_square(sam)
        sam.switch(device="Chip A")
        assert finds_square(sam)
        assert (sam.report.backend, sam.report.fallbacks, driver.timed) == ("opencl", [], [0])
        assert [each.gflops for each in sam.devices()] == [0.5, 100]


def test_a_weak_gpu_gives_way_to_a_much_faster_second_one(driver, toy_model):
    driver.set(devices=2, kind="gpu", gflops=[40, 900])
    with Segmenter(toy_model) as sam:
        (fallback,) = sam.report.fallbacks
        assert "40 GFLOP/s on it, against 900 GFLOP/s with Chip B" in fallback.why
        assert (sam.report.device, driver.timed) == ("Chip B", [0, 1])


@pytest.mark.parametrize("limits", ["device_memory=1MiB", "max_buffer=1MiB"])
def test_a_tight_memory_limit_is_called_one_and_not_a_hang(driver, toy_model, limits):
    with Segmenter(toy_model, limits=limits) as sam:
        (fallback,) = sam.report.fallbacks
        assert "does not fit" in fallback.why and "1 MiB" in fallback.why and "limits" in fallback.advice
        assert finds_square(sam)


def test_a_pocl_cache_folder_that_cannot_be_made_is_named(no_check_records, toy_model, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("POCL_CACHE_DIR", str(tmp_path / "file" / "pocl"))
    with Segmenter(toy_model) as sam:
        if sam.report.backend == "opencl":
            pytest.skip("there is another driver than PoCL")
        (fallback,) = sam.report.fallbacks
        assert str(tmp_path / "file" / "pocl") in fallback.why and "POCL_CACHE_DIR" in fallback.advice


@pytest.mark.skipif(sys.platform != "linux", reason="needs PoCL")
@pytest.mark.parametrize("kept_bytes", [0, 3000])
def test_a_damaged_pocl_cache_is_named_and_not_held_against_the_driver(
    no_check_records, tmp_path, monkeypatch, kept_bytes
):
    monkeypatch.setenv("POCL_CACHE_DIR", str(tmp_path / "pocl"))
    worker = take_worker()
    pocl = [info for info in worker.call(ListDevices(), deadline=False) if info.platform.startswith("Portable")][:1]
    worker.call(OpenDevice(FallbackChain(pocl, {}).choice), deadline=False)
    worker.call(ProbeDevice(), deadline=False)
    worker.terminate()
    (library,) = (tmp_path / "pocl").rglob("canary.so")
    library.write_bytes(library.read_bytes()[:kept_bytes])

    chain = FallbackChain(pocl, {})
    check_until_good(chain, unwatched)
    (fallback,) = chain.fallbacks
    assert f"{tmp_path / 'pocl'}, holds damaged files" in fallback.why and "Delete that folder" in fallback.advice
    assert FallbackChain(pocl, {}).choice.info == pocl[0]
