"""Reads an ONNX file that may be damaged or hostile. Limits are checked before the memory is taken."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path, PureWindowsPath

import onnx
from google.protobuf.message import DecodeError

from tilesam.core.errors import ModelError

MAX_MODEL_BYTES = 2_000_000_000
"""For the file with its external data, and for any one stored tensor. A model in one piece must stay under 2 GiB."""
MAX_NODES = 100_000


def read_model(path: Path) -> onnx.ModelProto:
    """The model, with its external data brought in."""
    model = read_graph(path)
    read_external_data(model, path)
    return model


def read_graph(path: Path) -> onnx.ModelProto:
    """The model without its external data."""
    try:
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise _too_large(path)
        with path.open("rb") as file:
            data = file.read(path.stat().st_size)
    except OSError as error:
        raise ModelError(f"{path.name} cannot be read: {error.strerror}.") from error
    return _checked(data, path)


def check_model(model: bytes | onnx.ModelProto) -> onnx.ModelProto:
    """A model from memory, held to the same limits as a file."""
    name = Path("The model")
    checked = _checked(model, name)
    if stored_bytes(checked) > MAX_MODEL_BYTES:
        raise _too_large(name)
    if any(tensor.data_location == onnx.TensorProto.EXTERNAL for tensor in _tensors(checked)):
        raise ModelError("The model keeps its weights in other files, so it must be given by its path.")
    return checked


def stored_bytes(model: onnx.ModelProto) -> int:
    return sum(_byte_count(tensor, Path("The model")) for tensor in _tensors(model))


def _checked(source: bytes | onnx.ModelProto, path: Path) -> onnx.ModelProto:
    try:
        model: onnx.ModelProto = onnx.ModelProto.FromString(source) if isinstance(source, bytes) else source
    except DecodeError as error:
        raise ModelError(f"{path.name} is damaged, incomplete or not an ONNX model.") from error
    if not model.graph.output or not model.opset_import:
        raise ModelError(f"{path.name} is damaged, incomplete or not an ONNX model.")
    if sum(1 for _ in _nodes(model)) > MAX_NODES:
        raise ModelError(f"{path.name} has more than the limit of {MAX_NODES:,} nodes.")
    for tensor in _tensors(model):
        _byte_count(tensor, path)
    return model


def read_external_data(model: onnx.ModelProto, path: Path) -> None:
    """Brings in the tensors that the model read from `path` keeps in files beside it."""
    external = [tensor for tensor in _tensors(model) if tensor.data_location == onnx.TensorProto.EXTERNAL]
    if path.stat().st_size + sum(_byte_count(tensor, path) for tensor in external) > MAX_MODEL_BYTES:
        raise _too_large(path)
    for tensor in external:
        tensor.raw_data = _external_bytes(tensor, path)
        tensor.data_location = onnx.TensorProto.DEFAULT
        del tensor.external_data[:]


def stays_inside(relative: str) -> bool:
    """Whether a path from a file stays inside its folder, on any operating system."""
    parsed = PureWindowsPath(relative)
    return not parsed.anchor and ".." not in parsed.parts and "\0" not in relative


def _external_bytes(tensor: onnx.TensorProto, path: Path) -> bytes:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = str(entries.get("location", ""))
    outside = ModelError(f"{path.name} is refused: its external data {location!r} is outside the model's folder.")
    if not stays_inside(location):
        raise outside
    try:
        data_path = (path.parent / location).resolve()
        # In the Hugging Face cache the model and its data are both links into one other folder.
        if not data_path.is_relative_to(path.parent.resolve()) and data_path.parent != path.resolve().parent:
            raise outside
        if not data_path.is_file():
            raise ModelError(f"{path.name} keeps its weights in the file {location!r}, which is missing beside it.")
        most = _byte_count(tensor, path)
        offset = int(entries.get("offset", 0))
        length = int(entries.get("length", min(most, data_path.stat().st_size - offset)))
        # Types of under eight bits are packed, so they take less than their count.
        least = 0 if onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize == 1 else most
        if not (least <= length <= most and 0 <= offset <= data_path.stat().st_size - length):
            raise ValueError(location)
        with data_path.open("rb") as file:
            file.seek(offset)
            return file.read(length)
    except (ValueError, RuntimeError) as error:
        raise ModelError(f"The external data {location!r} of {path.name} is damaged or incomplete.") from error
    except OSError as error:
        raise ModelError(f"The external data {location!r} of {path.name} cannot be read: {error.strerror}.") from error


def _byte_count(tensor: onnx.TensorProto, path: Path) -> int:
    try:
        item = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
    except KeyError as error:
        raise ModelError(f"{path.name} is damaged: the tensor {tensor.name!r} has no known type.") from error
    if len(tensor.dims) > 64 or min(tensor.dims, default=0) < 0:
        raise ModelError(f"{path.name} is damaged: the tensor {tensor.name!r} has an impossible shape.")
    count: int = math.prod(tensor.dims) * item
    if count > MAX_MODEL_BYTES:
        raise _too_large(path)
    return count


def _too_large(path: Path) -> ModelError:
    return ModelError(f"{path.name} is over the limit of {MAX_MODEL_BYTES // 10**9} GB for a model and its weights.")


def _nodes(model: onnx.ModelProto) -> Iterator[onnx.NodeProto]:
    pending: list[Iterable[onnx.NodeProto]] = [model.graph.node, *(function.node for function in model.functions)]
    while pending:
        for node in pending.pop():
            yield node
            pending += [graph.node for graph in _subgraphs(node)]


def _subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def _tensors(model: onnx.ModelProto) -> Iterator[onnx.TensorProto]:
    graphs, sparse = [model.graph], list[onnx.SparseTensorProto]()
    attributes = [attribute for function in model.functions for attribute in function.attribute_proto]
    for node in _nodes(model):
        graphs += _subgraphs(node)
        attributes += node.attribute
    for attribute in attributes:
        yield from [attribute.t] if attribute.HasField("t") else attribute.tensors
        sparse += [attribute.sparse_tensor] if attribute.HasField("sparse_tensor") else attribute.sparse_tensors
    for graph in graphs:
        yield from graph.initializer
        sparse += graph.sparse_initializer
    for each in sparse:
        yield from (each.values, each.indices)
