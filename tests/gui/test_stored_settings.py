import shutil

from support.samples import SAMPLES


def test_the_settings_of_the_first_release_are_kept(sit_down, segmenter, folder, settings_file):
    shutil.copy(SAMPLES / "release-0.1.0" / "window.ini", settings_file)
    user = sit_down().settle()
    saved = user.window.preferences
    assert (saved.appearance, saved.model, saved.export_format) == ("dark", ["sam-vit-b"], "yolo")
    assert (saved.cutout_refine, saved.cutout_feather, saved.cutout_crop) == (False, 3, False)
    assert saved.recent == [saved.folder] == ["/tmp/sample/photos"]
    assert not user.actions["hover"].isChecked() and not user.actions["detail"].isChecked()
    user.drop(folder)
    assert user.settle().bench.filmstrip.isVisible() and user.bench.labels.isVisible()
    saved.appearance = "system"
    user.window.follow_appearance()
