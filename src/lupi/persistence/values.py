"""Values and records as a JSON tree plus a list of arrays, and back.

JSON's own values stand for themselves. Every other value is an object with a "type".
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from lupi.persistence.scalars import SCALAR_TAGS, SCALARS
from lupi.solvers.arrays import is_sparse

_JSON_TYPES = (type(None), bool, int, str)
# The Python type that holds each kind of NumPy scalar.
_ITEM_TYPES = {"b": bool, "f": float, "U": str, "S": bytes} | dict.fromkeys("iuMm", int)
_COLLECTIONS = {"tuple": tuple, "set": set, "frozenset": frozenset}
_SPARSE = ("csr_array", "csc_array", "csr_matrix", "csc_matrix")
# The fields of a record that are JSON objects themselves, with a value under each name.
_BY_NAME = ("parameters", "attributes", "state")
_KEYS = {
    "array": {"number"},
    "object_array": {"shape", "items"},
    "dict": {"keys", "values"},
    "numpy.scalar": {"dtype", "value"},
    **{tag: {"value"} for tag in ("numpy.dtype", *SCALARS)},
    **{tag: {"items"} for tag in _COLLECTIONS},
    **{tag: {"shape", "parts"} for tag in _SPARSE},
}


@dataclass(frozen=True)
class Record:
    """A part of a model as plain data: the name of its kind, and its fields."""

    name: str
    fields: dict[str, Any]


def with_records(value: Any, change: Callable[[Record], Any]) -> Any:
    """The value with what `change` makes of each outermost record in it."""
    if type(value) in (list, tuple):
        return type(value)(with_records(item, change) for item in value)
    if type(value) is dict:
        return {key: with_records(item, change) for key, item in value.items()}
    return change(value) if isinstance(value, Record) else value


class ForeignValue(Exception):
    """A value that no model file can hold, and the attributes that lead to it."""

    def __init__(self, value: Any) -> None:
        self.value = value
        self.attributes: list[str] = []


class UnknownName(Exception):
    """A class or type in a file that is not on our lists."""


class Packer:
    """Turns values into JSON, and collects their arrays in `arrays`.

    `describe` gives the record of any other object, or raises `ForeignValue`.
    """

    def __init__(self, describe: Callable[[Any], Record]) -> None:
        self._describe = describe
        self.arrays: list[np.ndarray] = []
        self._numbers: dict[int, int] = {}

    def pack(self, value: Any) -> Any:
        # Exact types throughout: a subclass would come back as something else.
        cls = type(value)
        if cls in _JSON_TYPES or (cls is float and math.isfinite(value)):
            return value
        if cls is list:
            return [self.pack(item) for item in value]
        if cls in _COLLECTIONS.values():
            items = list(value) if cls is tuple else sorted(value, key=repr)
            return {"type": cls.__name__, "items": self.pack(items)}
        if cls is dict:
            keys, values = self.pack(list(value)), self.pack(list(value.values()))
            return {"type": "dict", "keys": keys, "values": values}
        if cls in SCALAR_TAGS:
            tag = SCALAR_TAGS[cls]
            return {"type": tag, "value": self.pack(SCALARS[tag].simplify(value))}
        if cls in (np.ndarray, np.memmap):
            return self._pack_array(value)
        if isinstance(value, np.generic) and value.dtype.kind in _ITEM_TYPES:
            item = value.view(np.int64).item() if value.dtype.kind in "Mm" else value.item()
            if not isinstance(item, np.generic):  # a long double has no Python form
                return {"type": "numpy.scalar", "dtype": value.dtype.str, "value": self.pack(item)}
        if isinstance(value, np.dtype) and value.kind in "biufUSMmO":
            return {"type": "numpy.dtype", "value": value.str}
        if is_sparse(value) and cls.__name__ in _SPARSE:
            parts = self.pack([value.data, value.indices, value.indptr])
            return {"type": cls.__name__, "shape": list(map(int, value.shape)), "parts": parts}
        return self._pack_record(value if cls is Record else self._describe(value))

    def _pack_array(self, array: np.ndarray) -> dict:
        if array.dtype.kind in "OT":  # NumPy would pickle these
            items = self.pack(array.ravel().tolist())
            return {"type": "object_array", "shape": list(array.shape), "items": items}
        if array.dtype.hasobject:
            raise ForeignValue(array)
        number = self._numbers.setdefault(id(array), len(self.arrays))
        if number == len(self.arrays):
            self.arrays.append(array)
        return {"type": "array", "number": number}

    def _pack_record(self, record: Record) -> dict:
        return {"type": record.name} | {
            name: {key: self._pack_named(key, item) for key, item in value.items()}
            if name in _BY_NAME
            else self.pack(value)
            for name, value in record.fields.items()
        }

    def _pack_named(self, name: str, value: Any) -> Any:
        try:
            return self.pack(value)
        except ForeignValue as error:
            error.attributes.insert(0, name)
            raise


class Unpacker:
    """Rebuilds the values and records that a `Packer` wrote. Arrays come from `read_array`."""

    def __init__(self, read_array: Callable[[int], np.ndarray]) -> None:
        self._read_array = read_array

    def unpack(self, node: Any) -> Any:
        if type(node) is list:
            return [self.unpack(item) for item in node]
        if type(node) is not dict:
            return node
        if (tag := node["type"]) not in _KEYS:
            return self._unpack_record(node)
        if node.keys() - {"type"} != _KEYS[tag]:
            raise KeyError(f"The keys of a value of type {tag} are {list(node)}.")
        match tag:
            case "array":
                return self._read_array(node["number"])
            case "object_array":
                items = self._unpack_list(node["items"])
                return np.fromiter(items, object, len(items)).reshape(node["shape"])
            case "dict":
                keys, values = map(self._unpack_list, (node["keys"], node["values"]))
                return dict(zip(keys, values, strict=True))
            case "numpy.scalar":
                return _numpy_scalar(np.dtype(node["dtype"]), self.unpack(node["value"]))
            case "numpy.dtype":
                return np.dtype(node["value"])
        if tag in _COLLECTIONS:
            return _COLLECTIONS[tag](self._unpack_list(node["items"]))
        if tag in SCALARS:
            return SCALARS[tag].restore(self.unpack(node["value"]))
        data, indices, starts = self._unpack_list(node["parts"])
        matrix = getattr(import_module("scipy.sparse"), tag)(
            (data, indices, starts), shape=tuple(node["shape"])
        )
        matrix.check_format(full_check=True)  # SciPy's products trust the indices
        return matrix

    def _unpack_list(self, nodes: Any) -> list:
        """Only JSON's own list: a range in its place could fill the memory from a few bytes."""
        if type(nodes) is not list:
            raise TypeError("A list is missing.")
        return self.unpack(nodes)

    def _unpack_record(self, node: dict) -> Record:
        fields = {
            name: {key: self.unpack(item) for key, item in value.items()}
            if name in _BY_NAME
            else self.unpack(value)
            for name, value in node.items()
            if name != "type"
        }
        return Record(node["type"], fields)


def _numpy_scalar(dtype: np.dtype, item: Any) -> np.generic:
    expected: Any = _ITEM_TYPES[dtype.kind]
    if type(item) is not expected:
        raise TypeError(f"A {dtype} cannot be made from a {type(item).__name__}.")
    return np.int64(item).view(dtype) if dtype.kind in "Mm" else dtype.type(item)
