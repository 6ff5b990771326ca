"""Reads the pickle inside a PyTorch checkpoint as data. Nothing that it names is imported or called.

`pickle.Unpickler` with a list of allowed names would still let a file choose how much memory it takes and what is
hashed, so the few opcodes that `torch.save` writes are followed here instead.
"""

import pickletools
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

MAX_OPCODES = 1_000_000

# The NumPy type of each class of storage.
STORAGES = {
    "torch.BFloat16Storage": "bfloat16",
    "torch.BoolStorage": "bool",
    "torch.ByteStorage": "uint8",
    "torch.CharStorage": "int8",
    "torch.DoubleStorage": "float64",
    "torch.FloatStorage": "float32",
    "torch.HalfStorage": "float16",
    "torch.IntStorage": "int32",
    "torch.LongStorage": "int64",
}
_DICT = "collections.OrderedDict"
_TENSOR = "torch._utils._rebuild_tensor_v2"
_PARAMETERS = {"torch._utils._rebuild_parameter", "torch._utils._rebuild_parameter_with_state"}
# What training scripts save beside the weights. These are skipped, not built.
_SKIPPED = {
    *(f"{module}.{kind}" for module in ("builtins", "__builtin__") for kind in ("dict", "float", "list", "set")),
    *(f"torch.{kind}" for kind in ("bfloat16", "float16", "float32")),
    "_codecs.encode",
    "argparse.Namespace",
    "collections.Counter",
    "collections.defaultdict",
    "numpy._core.multiarray._reconstruct",
    "numpy._core.multiarray.scalar",
    "numpy.core.multiarray._reconstruct",
    "numpy.core.multiarray.scalar",
    "numpy.dtype",
    "numpy.ndarray",
    "pathlib.PosixPath",
    "pathlib.WindowsPath",
    "torch.Size",
    "torch.device",
}
_ALLOWED = {*STORAGES, _DICT, _TENSOR, *_PARAMETERS, *_SKIPPED}

_LITERALS = {
    *("BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT", "NONE"),
    *("BINUNICODE", "SHORT_BINUNICODE", "BINSTRING", "SHORT_BINSTRING", "BINBYTES", "SHORT_BINBYTES"),
}
_TUPLE_LENGTHS = {"EMPTY_TUPLE": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}


class ForbiddenName(Exception):
    """The pickle refers to a class or function that weights do not need."""


@dataclass(frozen=True)
class Storage:
    """A run of numbers, kept in the checkpoint's zip under `key`."""

    key: str
    dtype: str


@dataclass(frozen=True)
class StoredTensor:
    """A view of a storage. `offset` and `strides` count elements."""

    storage: Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


@dataclass(frozen=True)
class _Name:
    dotted: str


# Each model family that is asked about a checkpoint opens it.
@lru_cache(maxsize=1)
def unpickle(data: bytes) -> object:
    """The dicts, lists, plain values and `StoredTensor`s in `data`. Raises `ValueError` if it is malformed."""
    machine = _Machine()
    try:
        for count, (opcode, argument, _) in enumerate(pickletools.genops(data)):
            if count > MAX_OPCODES:
                raise ValueError(f"its index has more than {MAX_OPCODES:,} entries")
            machine.step(opcode.name, argument)
        return machine.stack.pop()
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError("its index is malformed") from error


class _Machine:
    def __init__(self) -> None:
        self.stack: list[Any] = []
        self._marks: list[int] = []
        self._memo: dict[int, Any] = {}

    def step(self, opcode: str, argument: Any) -> None:
        stack = self.stack
        match opcode:
            case "BINPUT" | "LONG_BINPUT":
                self._memo[argument] = stack[-1]
            case "MEMOIZE":
                self._memo[len(self._memo)] = stack[-1]
            case "BINGET" | "LONG_BINGET":
                stack.append(self._memo[argument])
            case _ if opcode in _LITERALS:
                stack.append(argument)
            case "NEWTRUE" | "NEWFALSE":
                stack.append(opcode == "NEWTRUE")
            case "MARK":
                self._marks.append(len(stack))
            case "TUPLE":
                stack.append(self._since_mark())
            case _ if opcode in _TUPLE_LENGTHS:
                stack.append(self._last(_TUPLE_LENGTHS[opcode]))
            case "EMPTY_LIST" | "EMPTY_SET":
                stack.append([])
            case "APPEND" | "APPENDS" | "ADDITEMS":
                items = self._last(1) if opcode == "APPEND" else self._since_mark()
                stack[-1].extend(items)
            case "EMPTY_DICT":
                stack.append({})
            case "SETITEM" | "SETITEMS":
                items = self._last(2) if opcode == "SETITEM" else self._since_mark()
                pairs = zip(items[::2], items[1::2], strict=True)
                # Only text names weights, and hashing a nested key can take for ever.
                stack[-1].update((key, value) for key, value in pairs if isinstance(key, str))
            case "GLOBAL":
                stack.append(_allow(argument.replace(" ", ".")))
            case "STACK_GLOBAL":
                stack.append(_allow(".".join(self._last(2))))
            case "REDUCE" | "NEWOBJ":
                stack.append(_rebuild(*self._last(2)))
            case "BINPERSID":
                stack.append(_storage(stack.pop()))
            case "BUILD":
                stack.pop()  # Attributes, such as a state dict's `_metadata`.
            case "PROTO" | "FRAME" | "STOP":
                pass
            case _:
                raise ValueError(f"its index uses the pickle instruction {opcode}")

    def _last(self, count: int) -> tuple[Any, ...]:
        if not 0 <= count <= len(self.stack):
            raise IndexError(count)
        start = len(self.stack) - count
        items = tuple(self.stack[start:])
        del self.stack[start:]
        return items

    def _since_mark(self) -> tuple[Any, ...]:
        return self._last(len(self.stack) - self._marks.pop())


def _allow(dotted: str) -> _Name:
    if dotted not in _ALLOWED:
        raise ForbiddenName(dotted)
    return _Name(dotted)


def _storage(identifier: Any) -> Storage:
    match identifier:
        case ("storage", _Name(dotted), str(key), _, _):
            return Storage(key, STORAGES[dotted])
    raise ValueError("a tensor's storage is malformed")


def _rebuild(name: _Name, arguments: Any) -> object:
    if name.dotted == _DICT or name.dotted in _SKIPPED:
        return {}
    if name.dotted in _PARAMETERS:
        return arguments[0]
    match arguments:
        case (Storage() as storage, offset, tuple(shape), tuple(strides), *_) if len(shape) == len(strides) <= 8:
            if all(type(number) is int and 0 <= number < 2**31 for number in (offset, *shape, *strides)):
                return StoredTensor(storage, offset, shape, strides)
    raise ValueError("a tensor's layout is malformed")
