import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from tilesam.core.errors import ModelError
from tilesam.core.graph import reading
from tilesam.core.graph.reading import read_model

VALUES = np.arange(4, dtype=np.float32)


def write_model(path, dims=(4,), as_attribute=False, **external):
    tensor = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=dims, data_location=TensorProto.EXTERNAL)
    for key, value in external.items():
        tensor.external_data.add(key=key, value=str(value))
    nodes = [helper.make_node("Constant", [], ["w"], value=tensor)] if as_attribute else []
    nodes.append(helper.make_node("Relu", ["w"], ["y"]))
    output = helper.make_tensor_value_info("y", TensorProto.FLOAT, [4])
    path.parent.mkdir(exist_ok=True)
    graph = helper.make_graph(nodes, "g", [], [output], [] if as_attribute else [tensor])
    path.write_bytes(helper.make_model(graph).SerializeToString())
    return path


def weight(model):
    return numpy_helper.to_array(model.graph.initializer[0]).tolist()


@pytest.mark.parametrize("extent", [{"offset": 8, "length": 16}, {"offset": 8}])
def test_external_data_is_brought_in(tmp_path, extent):
    (tmp_path / "w.bin").write_bytes(bytes(8) + VALUES.tobytes())
    model = read_model(write_model(tmp_path / "m.onnx", location="w.bin", **extent))
    assert weight(model) == VALUES.tolist()
    onnx.checker.check_model(model)


@pytest.mark.usefixtures("symbolic_links")
def test_the_links_of_the_hub_cache_are_followed(tmp_path):
    write_model(tmp_path / "blobs" / "1", location="w.bin")
    (tmp_path / "blobs" / "2").write_bytes(VALUES.tobytes())
    (tmp_path / "snapshot").mkdir()
    (tmp_path / "snapshot" / "m.onnx").symlink_to("../blobs/1")
    (tmp_path / "snapshot" / "w.bin").symlink_to("../blobs/2")
    assert weight(read_model(tmp_path / "snapshot" / "m.onnx")) == VALUES.tolist()


@pytest.mark.parametrize("as_attribute", [False, True])
@pytest.mark.parametrize("location", ["../other.bin", "..\\other.bin", "{folder}/other.bin", "link.bin"])
def test_data_outside_the_folder_is_refused(tmp_path, request, location, as_attribute):
    (tmp_path / "other.bin").write_bytes(VALUES.tobytes())
    path = write_model(tmp_path / "model" / "m.onnx", (4,), as_attribute, location=location.format(folder=tmp_path))
    if location == "link.bin":
        request.getfixturevalue("symbolic_links")
        (path.parent / location).symlink_to(tmp_path / "other.bin")
    with pytest.raises(ModelError, match="outside the model's folder"):
        read_model(path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"location": "gone.bin"}, "missing"),
        ({"location": "w.bin", "offset": 4}, "damaged or incomplete"),
        ({"location": "w.bin", "offset": -1}, "damaged or incomplete"),
        ({"location": "w.bin", "length": 2**60}, "damaged or incomplete"),
        ({"location": "w.bin", "length": "many"}, "damaged or incomplete"),
        ({"location": "w.bin", "dims": (2**40,)}, "over the limit"),
        ({"location": "w.bin", "dims": (-4,)}, "impossible shape"),
    ],
)
def test_bad_external_data_is_explained(tmp_path, options, message):
    (tmp_path / "w.bin").write_bytes(VALUES.tobytes())
    with pytest.raises(ModelError, match=message):
        read_model(write_model(tmp_path / "m.onnx", **options))


@pytest.mark.parametrize("data", [b"", b"\x89PNG\r\n\x1a\n", b"<html>"])
def test_a_file_that_is_no_model_is_refused(tmp_path, data):
    (tmp_path / "m.onnx").write_bytes(data)
    with pytest.raises(ModelError, match=r"^m\.onnx is damaged, incomplete or not an ONNX model"):
        read_model(tmp_path / "m.onnx")


@pytest.mark.parametrize("limit", ["MAX_NODES", "MAX_MODEL_BYTES"])
def test_a_model_past_a_limit_is_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(reading, limit, 1)
    with pytest.raises(ModelError, match="the limit of"):
        read_model(write_model(tmp_path / "m.onnx", as_attribute=True, location="w.bin"))
