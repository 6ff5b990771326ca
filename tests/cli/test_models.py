import pytest

from support.known_models import SMALL
from tilesam.cli.app import run
from tilesam.core.models import inventory
from tilesam.core.models.loading import source


def listed(capsys, *options):
    assert run(["models", *map(str, options)]) == 0
    return " ".join(capsys.readouterr().out.splitlines()[1].split())


def test_every_model_says_what_it_is_for_and_under_which_licence():
    assert all(model.purpose and model.licence for model in inventory.MODELS.values())


def test_a_model_is_added_from_files_and_removed_again(small_model, capsys):
    weights, merges = small_model
    assert listed(capsys) == "small 0 MB MIT Not downloaded Tests"
    assert "Lacks merges.txt" in listed(capsys, "--add", weights)
    assert "Downloaded" in listed(capsys, "--add", merges)
    assert source.stored(SMALL).path.read_bytes() == b"weights"
    assert "Not downloaded" in listed(capsys, "--remove", "small")
    assert weights.exists()


def test_an_unknown_file_or_name_is_refused_and_nothing_is_added(small_model, capsys):
    weights, merges = small_model
    merges.write_bytes(b"a c")
    assert run(["models", "--add", str(weights), "--add", str(merges)]) == 1
    assert "copy of merges.txt is not a file of any listed model" in capsys.readouterr().err
    assert run(["models", "--remove", "large"]) == 1
    assert "the models are small" in capsys.readouterr().err
    assert "Not downloaded" in listed(capsys)


@pytest.mark.usefixtures("symbolic_links")
def test_removing_frees_the_hubs_blob_and_spares_other_revisions_and_linked_files(small_model, tmp_path):
    repository = tmp_path / "hub" / "models--maker--small"
    for revision, data in {"ours": b"weights", "other": b"other weights"}.items():
        for folder in ("blobs", f"snapshots/{revision}"):
            (repository / folder).mkdir(parents=True, exist_ok=True)
        (repository / "blobs" / revision).write_bytes(data)
        (repository / "snapshots" / revision / "model.safetensors").symlink_to(f"../../blobs/{revision}")
    (repository / "snapshots" / "ours" / "merges.txt").symlink_to(small_model[1])
    assert inventory.remove(SMALL)
    assert [path.name for path in (repository / "blobs").iterdir()] == ["other"]
    assert not list((repository / "snapshots" / "ours").iterdir()) and small_model[1].exists()
