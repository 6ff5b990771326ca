"""Real workers on a driver that misbehaves: the mask always arrives, and the report says why from elsewhere."""

import sys
import threading
import time

import psutil
import pytest

from support.drivers import two_shapes
from support.reference_cases import iou
from support.toy import toy_decoder, write_toy
from tilesam.core import Cancelled, ModelError, Segmenter
from tilesam.core.engine.protocol.device_choice import ONNX_RUNTIME

pytestmark = pytest.mark.slow


IMAGE, SQUARE, _ = two_shapes()
TUNED, PORTABLE = "The tuned kernels for Chip A", "portable kernels on Chip A"


def finds_square(sam, embedding=None):
    return iou(sam.predict([(60, 60)], embedding=embedding or sam.encode(IMAGE)).mask, SQUARE) > 0.95


def steps(sam):
    return [(fallback.what, fallback.instead) for fallback in sam.report.fallbacks]


@pytest.mark.parametrize(("kind", "cause"), [("crash", "crashed"), ("error", "driver failed")])
def test_a_driver_that_cannot_list_its_devices(driver, toy_model, kind, cause):
    driver.fail(kind, "listing")
    with Segmenter(toy_model) as sam:
        assert finds_square(sam)
        assert steps(sam) == [("OpenCL", ONNX_RUNTIME)]
        assert cause in sam.report.fallbacks[0].why


def test_a_listing_that_hangs_is_not_waited_for_twice(driver, impatient, toy_model):
    driver.fail("hang", "listing")
    for _ in range(2):
        with Segmenter(toy_model) as sam:
            assert "hung" in sam.report.fallbacks[0].why
    assert len(driver.struck) == 1


def test_no_platform_gives_a_working_app_and_advice(driver, toy_model):
    driver.set(devices=0)
    with Segmenter(toy_model) as sam:
        assert finds_square(sam)
        assert "OpenCL" in sam.report.fallbacks[0].advice
        assert [status.choice for status in sam.devices()] == ["onnxruntime"]


def test_a_hung_compiler_costs_one_time_out_until_it_is_checked_again(driver, impatient, toy_model):
    driver.fail("hang", "build")
    with Segmenter(toy_model) as sam:
        assert finds_square(sam)
        assert steps(sam) == [("Chip A", ONNX_RUNTIME)]
    with Segmenter(toy_model) as sam:
        assert len(driver.struck) == 1
        assert "remembered" in sam.report.fallbacks[0].why
        assert sam.devices()[0].status == "failed"
        embedding = sam.encode(IMAGE)
        driver.mend()
        sam.check_again()
        assert (sam.report.backend, steps(sam), sam.devices()[0].status) == ("opencl", [], "passed")
        assert finds_square(sam, embedding)


def test_a_wrong_product_is_caught_by_the_check_and_only_that_variant_is_dropped(driver, toy_model):
    driver.fail("nothing", kernel="product", tuned_only=True)
    with Segmenter(toy_model) as sam:
        assert finds_square(sam)
        (fallback,) = sam.report.fallbacks
        assert "wrong answer for a convolution" in fallback.why
        assert "product/" in fallback.what
        assert "product/portable" in sam.report.variants
        assert sam.devices()[0].status == "portable"


def test_the_whole_chain_in_mid_run_with_one_record_a_step(driver, impatient, toy_model):
    driver.set(devices=2)
    with Segmenter(toy_model) as sam:
        embedding = sam.encode(IMAGE)
        driver.fail("crash", tuned_only=True)
        assert finds_square(sam, embedding)
        assert steps(sam) == [(TUNED, PORTABLE)]
        assert "assertion failed" in sam.report.driver_log
        assert all(variant.endswith("/portable") for variant in sam.report.variants)

        driver.fail("hang", device=0)
        assert finds_square(sam)
        assert (sam.report.device, steps(sam)[1:]) == ("Chip B", [("Chip A", "Chip B")])

        driver.fail("nothing")
        assert finds_square(sam, embedding)
        assert steps(sam)[3:] == [("Chip B", ONNX_RUNTIME)]
        assert sam.report.backend == "onnxruntime"
        causes = ["crashed", "hung", "wrong results", "wrong results"]
        assert all(cause in each.why for cause, each in zip(causes, sam.report.fallbacks, strict=True))


@pytest.mark.parametrize(("kind", "cause"), [("crash", "crashed"), ("hang", "hung")])
def test_a_compiler_that_fails_on_a_later_start_is_not_taken_for_a_bad_model(driver, impatient, toy_model, kind, cause):
    with Segmenter(toy_model) as sam:
        driver.fail(kind, "build", tuned_only=True)
        sam.switch(device="auto")
        assert steps(sam) == [(TUNED, PORTABLE)]
        assert cause in sam.report.fallbacks[0].why


def test_values_that_are_not_finite_are_caught(driver, toy_model):
    with Segmenter(toy_model) as sam:
        driver.fail("nan", "result", tuned_only=True)
        assert finds_square(sam)
        assert "encoder gave values that are not finite" in sam.report.fallbacks[0].why


def test_a_model_that_is_not_finite_anywhere_is_the_models_fault(tmp_path):
    decoder = toy_decoder()
    decoder.graph.node[-1].op_type = "Log"
    with Segmenter(write_toy(tmp_path / "nan", decoder=decoder), device="onnxruntime") as sam:
        sam.set_image(IMAGE)
        with pytest.raises(ModelError, match="decoder of nan gives values that are not finite"):
            sam.predict([(60, 60)])


def test_a_named_device_is_replaced_aloud(driver, toy_model, caplog):
    driver.set(devices=2)
    driver.fail("error", "build", device=1)
    with Segmenter(toy_model, device="chip b") as sam:
        assert steps(sam) == [("The device that you chose, Chip B,", "Chip A")]
        assert "The device that you chose, Chip B, could not be used" in caplog.text


def test_two_threads_that_meet_one_death_take_one_step(driver, toy_model):
    with Segmenter(toy_model) as sam:
        embedding = sam.encode(IMAGE)
        driver.fail("hang", tuned_only=True)
        results = []
        threads = [
            threading.Thread(target=lambda each=each: results.append(finds_square(sam, each)))
            for each in (None, embedding)
        ]
        for thread in threads:
            thread.start()
        while not driver.struck:
            time.sleep(0.01)
        psutil.Process(driver.struck[0]).kill()
        for thread in threads:
            thread.join()
        assert results == [True, True]
        assert steps(sam) == [(TUNED, PORTABLE)]
        # On Windows the killer chooses the exit status, so a kill cannot be told from a crash.
        assert ("status 15" if sys.platform == "win32" else "killed from outside") in sam.report.fallbacks[0].why


def test_a_slow_or_talkative_driver_is_no_fault_and_a_click_overtakes_an_encode(driver, toy_model):
    with Segmenter(toy_model, device="onnxruntime") as sam:
        sam.set_image(IMAGE[:8, :8])
        driver.fail("chatter", kernel="canary")
        sam.switch(device="auto")
        driver.fail("slow", seconds=0.06)
        clicked = []

        def click_then_cancel(progress):
            if 0 < progress.done < progress.total:
                driver.mend()
                clicked.append(sam.predict([(4, 4)]).mask.all())
                raise Cancelled

        with pytest.raises(Cancelled):
            sam.encode(IMAGE, progress=click_then_cancel)
        assert clicked == [True]
        assert (sam.report.backend, steps(sam)) == ("opencl", [])


def test_cancel_and_close_get_out_of_a_hung_driver_and_blame_nobody(driver, no_check_records, toy_model):
    def cancel_once_hung(_):
        if driver.struck:
            raise Cancelled

    driver.fail("hang", "build")
    with pytest.raises(Cancelled):
        Segmenter(toy_model, progress=cancel_once_hung)
    assert not no_check_records.exists()

    driver.mend()
    sam = Segmenter(toy_model)
    driver.fail("hang")

    def close_once_hung(_):
        if len(driver.struck) == 2:
            sam.close()

    with pytest.raises(Cancelled, match="closed"):
        sam.encode(IMAGE, progress=close_once_hung)
    assert steps(sam) == []


class TestTensorCores:
    """They are pretended: the numbers are float32's, off by a chosen factor."""

    def test_are_used_once_they_match_and_that_is_remembered(self, driver, toy_model):
        driver.set(tf32_error=1e-3)
        with Segmenter(toy_model) as sam:
            assert (sam.report.precision, steps(sam)) == ("tf32", [])
            driver.set(tf32_error=1e-2)
            sam.switch(precision="float32")
            assert sam.report.precision == "float32"
            sam.switch(precision="auto")
            assert sam.report.precision == "tf32"

            driver.fail("crash", precision="tf32")
            assert finds_square(sam)
            assert steps(sam) == [("The tensor cores of Chip A", "float32 on Chip A")]
            assert sam.report.precision == "float32"

    def test_are_refused_when_they_do_not_match_even_on_request(self, driver, toy_model):
        driver.set(tf32_error=3e-3)
        with Segmenter(toy_model, precision="tf32") as sam:
            assert sam.report.precision == "float32"
            assert "0.30%" in sam.report.fallbacks[0].why
