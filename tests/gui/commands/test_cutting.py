import numpy as np
from PIL import Image

from support.shapes import DISC, ON_DISC, ON_RING, RED, RING, iou
from support.user import pixels_of
from tilesam.gui.dialogs.cutout import CutoutDialog


def test_copy_right_after_a_click_puts_a_transparent_cut_out_on_the_clipboard(user, qapp):
    user.click(ON_DISC)
    user.press("Ctrl+C")
    user.settle()
    pixels = pixels_of(qapp.clipboard().image())
    assert abs(len(pixels) - 240) < 8 and tuple(pixels[120, 120]) == (*RED, 255) and pixels[2, 2, 3] == 0
    assert qapp.clipboard().mimeData().data("image/png").startsWith(b"\x89PNG")


def test_the_choices_in_the_preview_shape_the_file_and_are_remembered(user, tmp_path):
    user.click(ON_DISC)
    user.press("Ctrl+S")
    dialog = user.dialog(CutoutDialog)
    dialog.crop.setChecked(False)
    dialog.feather.setValue(12)
    user.settle()
    assert dialog.state.text().startswith("800 × 600")
    dialog.save.click()
    user.choose_file(tmp_path / "disc")
    user.settle()
    alpha = np.asarray(Image.open(tmp_path / "disc.png"))[..., 3]
    assert iou(alpha > 127, DISC) > 0.96 and np.count_nonzero((alpha > 20) & (alpha < 235)) > 4000
    assert (user.window.preferences.cutout_feather, user.window.preferences.cutout_crop) == (12, False)


def test_with_no_selection_the_mask_is_that_of_all_objects(user, tmp_path):
    for point in (ON_DISC, ON_RING):
        user.click(point)
        user.press("Return")
    user.press("Ctrl+Shift+S")
    user.choose_file(tmp_path / "mask.png")
    user.settle()
    pixels = np.asarray(Image.open(tmp_path / "mask.png"))
    assert set(np.unique(pixels)) == {0, 255} and iou(pixels > 0, DISC | RING) > 0.95
