import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QApplication

from support.shapes import BACKGROUND, BAR, DISC, GREEN, ON_BAR, ON_DISC, ON_RING, RED, RING, iou
from support.user import LEFT, NO_BUTTON, PLAIN, RIGHT, wait_until

BESIDE_THE_POINT = (240, 260)


def test_a_click_masks_the_object_and_nothing_else(user):
    user.click(ON_DISC)
    assert iou(user.settle().selection.mask, DISC) > 0.96
    assert user.colour_at(BESIDE_THE_POINT) != RED
    assert (user.colour_at(ON_RING), user.colour_at((20, 20))) == (GREEN, BACKGROUND)


@pytest.mark.parametrize("how", [{"button": RIGHT}, {"keys": Qt.KeyboardModifier.ShiftModifier}])
def test_a_second_click_adds_and_an_excluding_one_takes_away(user, segmenter, how):
    user.click(ON_DISC)
    first = user.settle().selection.chosen
    user.click(ON_RING)
    assert iou(user.settle().selection.mask, DISC | RING) > 0.95
    assert segmenter.prompts[-1][1] is first
    user.click(BESIDE_THE_POINT, **how)
    assert iou(user.settle().selection.mask, RING) > 0.95


def test_the_preview_follows_the_newest_position_and_a_click_there_reuses_it(user, segmenter):
    for x in range(100, 300):
        user.hover((x, 220))
    user.hover(ON_RING)
    user.settle()
    assert len(segmenter.prompts) < 100 and segmenter.prompts[-1][0] == (ON_RING,)
    assert user.colour_at((580, 290)) != GREEN and user.colour_at(ON_DISC) == RED
    assert user.selection is None

    asked = len(segmenter.prompts)
    user.click(ON_RING)
    assert iou(user.settle().selection.mask, RING) > 0.95 and len(segmenter.prompts) == asked


def test_the_preview_goes_when_the_pointer_leaves(user):
    user.hover(ON_DISC)
    assert user.settle().colour_at(ON_DISC) != RED
    QApplication.sendEvent(user.canvas, QEvent(QEvent.Type.Leave))
    assert user.settle().colour_at(ON_DISC) == RED


def test_tab_and_thumbnails_choose_among_three_candidates(user):
    user.click(ON_DISC)
    buttons = user.settle().bench.selection_bar.candidates.buttons
    assert [each.isVisible() for each in buttons] == [True] * 3 and buttons[1].text().split() == ["Object", "97%"]
    user.press("Tab")
    assert iou(user.settle().selection.mask, DISC | BAR) > 0.95 and buttons[2].isChecked()
    buttons[0].click()
    assert iou(user.settle().selection.mask, DISC) > 0.93


def test_a_box_can_be_drawn_resized_and_removed(user):
    user.drag((100, 400), (200, 500), (400, 560))
    assert user.settle().selection.prompt.box == (100, 400, 401, 561)
    assert user.selection.mask.box[2] == pytest.approx(400, abs=4)
    user.drag((401, 561), (500, 561), (900, 700))
    assert user.settle().selection.prompt.box == (100, 400, 800, 600)
    assert iou(user.selection.mask, BAR) > 0.95
    user.click((100, 400), RIGHT)
    assert user.settle().selection is None


def test_points_can_be_moved_and_removed(user):
    user.click(ON_DISC)
    user.drag(ON_DISC, (400, 200), ON_RING)
    assert user.settle().selection.prompt.points == (ON_RING,) and iou(user.selection.mask, RING) > 0.95
    user.click(ON_BAR)
    user.click(ON_RING, RIGHT)
    assert user.settle().selection.prompt.points == (ON_BAR,) and iou(user.selection.mask, BAR) > 0.95
    user.hover(ON_BAR)
    user.press("Del")
    assert user.settle().selection is None


def test_a_click_outside_the_image_is_one_sentence_and_changes_nothing(user):
    user.click(ON_DISC)
    before = user.settle().editor.scene
    user.click((-40, 300))
    assert user.settle().editor.scene is before and user.notices == "That click is outside the image."


def test_brush_work_is_one_step_a_stroke_and_outlives_the_next_click(user):
    user.click(ON_DISC)
    user.press("B", "]", "]")
    user.drag((30, 30), (60, 30), (90, 30))
    user.press("E")
    user.drag((200, 150), (200, 160))
    user.press("S")
    user.click(ON_RING)
    mask = user.settle().selection.mask
    assert mask.contains(60, 44) and not mask.contains(60, 70) and not mask.contains(200, 155)
    assert mask.contains(*ON_RING) and user.editor.history.count() == 4


def test_clean_ups(user):
    user.click(ON_RING)
    user.press("B")
    user.click((30, 30))
    user.press("Shift+F", "F")
    mask = user.settle().selection.mask
    assert mask.contains(580, 200) and not mask.contains(30, 30)
    user.press("G")
    assert user.settle().selection.mask.area > mask.area
    user.press("Shift+G", "Shift+G")
    assert user.settle().selection.mask.area < mask.area


def zoom(user, pixel, notches):
    at = user.at(pixel)
    wheel = QWheelEvent(
        at, at, QPoint(), QPoint(0, 120 * notches), NO_BUTTON, PLAIN, Qt.ScrollPhase.NoScrollPhase, False
    )
    QApplication.sendEvent(user.canvas, wheel)


def test_clicks_land_where_they_point_after_zooming_and_panning(user):
    before = user.at(ON_RING)
    zoom(user, ON_RING, 4)
    assert (user.at(ON_RING) - before).manhattanLength() < 0.01 and user.canvas.viewport.zoom > 2
    middle = Qt.MouseButton.MiddleButton
    user.mouse(QEvent.Type.MouseButtonPress, QPointF(100, 100), middle, middle)
    user.mouse(QEvent.Type.MouseMove, QPointF(40, 170), held=middle)
    user.mouse(QEvent.Type.MouseButtonRelease, QPointF(40, 170), middle)
    assert (user.at(ON_RING) - before - QPointF(-60, 70)).manhattanLength() < 0.01
    user.click(ON_RING, LEFT)
    assert user.settle().selection.prompt.points == (ON_RING,)
    assert user.colour_at((620, 120)) != GREEN and user.colour_at((580, 200)) == BACKGROUND


def test_zooming_in_sharpens_small_objects_and_does_not_cut_large_ones(sit_down, segmenter, tmp_path):
    ys, xs = np.ogrid[:2400, :3600]
    dot, band = (xs - 1800) ** 2 + (ys - 1200) ** 2 < 20**2, (abs(ys - 1300) < 40) & (xs >= 0)
    pixels = np.full((2400, 3600, 3), BACKGROUND, np.uint8)
    pixels[dot], pixels[band] = RED, GREEN
    Image.fromarray(pixels).save(tmp_path / "large.bmp")
    user = sit_down(tmp_path / "large.bmp").settle()
    user.click((1800, 1200))
    coarse = iou(user.settle().selection.mask, dot)

    zoom(user, (1800, 1200), 10)
    wait_until(lambda: segmenter.encoded[-1][1])
    assert coarse < 0.85 < iou(user.settle().selection.mask, dot)
    assert user.editor.history.count() == 1
    user.press("Esc")
    user.click((1800, 1300))
    assert user.settle().selection.mask.box[::2] == (0, 3600)


@pytest.mark.parametrize("size", [(1, 1), (5000, 1), (1, 5000), (40_000, 8)])
def test_extreme_sizes_can_be_seen_clicked_and_zoomed(sit_down, segmenter, tmp_path, size):
    Image.new("RGB", size, RED).save(tmp_path / "thin.png")
    user = sit_down(tmp_path / "thin.png").settle()
    middle = (size[0] // 2, size[1] // 2)
    assert (user.pixels() == RED).all(axis=2).sum() > 400
    user.press("B")
    user.click(middle)
    user.press("S")
    user.click(middle)
    zoom(user, middle, 40)
    user.press("Return")
    assert user.settle().objects[0].mask.contains(*middle) and user.notices == ""
    assert user.colour_at(middle) not in (RED, user.colour_at((-3, -3)))
