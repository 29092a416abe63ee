"""Building an ONNX graph with Python's operators."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from lupi.version import __version__

# Version 5 of the ML operators is the first in which trees give double precision.
_OPSETS, _IR_VERSION = {"": 18, "ai.onnx.ml": 3}, 10
_ML_OPERATORS = {"LabelEncoder": 3, "TreeEnsemble": 5}


class NotExportable(Exception):
    """A part that no graph computes faithfully. The text completes "cannot be exported: "."""

    @classmethod
    def foreign(cls, part: Any) -> "NotExportable":
        """For the part of a predictor that wraps a user's own estimator or network."""
        inner = getattr(part, "model", getattr(part, "module", part))
        return cls(f"it holds a {type(inner).__name__}, which is not lupi's")


def _operator(name: str, reflected: bool = False) -> Callable[["Tensor", Any], "Tensor"]:
    def apply(self: "Tensor", other: Any) -> "Tensor":
        return self.graph.node(name, *((other, self) if reflected else (self, other)))

    return apply


@dataclass(frozen=True, eq=False)
class Tensor:
    """A value in a graph. The other operand may be an array or a float, of the same type."""

    graph: "Graph"
    name: str

    __array_ufunc__ = None  # NumPy then leaves `array * tensor` to the tensor.
    __add__, __sub__, __mul__ = _operator("Add"), _operator("Sub"), _operator("Mul")
    __truediv__, __matmul__ = _operator("Div"), _operator("MatMul")
    __rsub__ = _operator("Sub", reflected=True)
    __gt__, __lt__, __ge__ = _operator("Greater"), _operator("Less"), _operator("GreaterOrEqual")

    def op(self, operator: str, *others: Any, **attributes: Any) -> "Tensor":
        return self.graph.node(operator, self, *others, **attributes)

    def take(self, positions: Any, axis: int = 1) -> "Tensor":
        return self.op("Gather", np.asarray(positions, dtype=np.int64), axis=axis)

    def where(self, chosen: Any, otherwise: Any) -> "Tensor":
        return self.op("Where", chosen, otherwise)

    def sum(self) -> "Tensor":
        """Along the second axis, which stays."""
        return self.op("ReduceSum", [1])

    def argmax(self) -> "Tensor":
        return self.op("ArgMax", axis=1, keepdims=0)

    def as_double(self) -> "Tensor":
        return self.op("Cast", to=onnx.TensorProto.DOUBLE)


class Graph:
    """Collects nodes. No name that it makes is among `reserved`."""

    def __init__(self, reserved: Iterable[str], backbone: Any = None) -> None:
        self.backbone = backbone  # Where the user says that a network of images is.
        taken = set(reserved)
        self._names = (name for n in count() if (name := f"lupi_{n}") not in taken)
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []
        self._opsets = dict(_OPSETS)
        self._spliced: dict[Any, tuple[onnx.GraphProto, dict[str, str]]] = {}

    def input(self, name: str, dtype: Any, width: int | tuple[int, ...], about: str) -> Tensor:
        self._inputs.append(_declared(name, dtype, ["N", *np.ravel(width).tolist()], about))
        return Tensor(self, name)

    def output(self, name: str, value: Tensor, dtype: Any, shape: Sequence[int | str]) -> None:
        self._nodes.append(helper.make_node("Identity", [value.name], [name]))
        self._outputs.append(_declared(name, dtype, shape, ""))

    def node(self, operator: str, *inputs: Any, **attributes: Any) -> Tensor:
        """The first output of a new node. An attribute that is an array becomes a tensor."""
        domain = "ai.onnx.ml" if operator in _ML_OPERATORS else ""
        self._opsets[domain] = max(self._opsets[domain], _ML_OPERATORS.get(operator, 0))
        outputs = [next(self._names) for _ in range(2 if operator == "TopK" else 1)]
        names = [each.name if isinstance(each, Tensor) else self._constant(each) for each in inputs]
        for name, value in attributes.items():
            if isinstance(value, np.ndarray):
                attributes[name] = numpy_helper.from_array(value)
        self._nodes.append(helper.make_node(operator, names, outputs, domain=domain, **attributes))
        return Tensor(self, outputs[0])

    def splice(self, part: Any, X: Tensor) -> Tensor:
        """The one output of the model `part.to_onnx()` for X. A second use shares its weights."""
        if part not in self._spliced:
            inner = part.to_onnx().graph
            weights = {each.name: next(self._names) for each in inner.initializer}
            for each in inner.initializer:
                each.name = weights[each.name]
            self._constants += inner.initializer
            self._spliced[part] = inner, weights
        inner, weights = self._spliced[part]
        known = weights | {inner.input[0].name: X.name, "": ""}
        names = defaultdict(self._names.__next__, known)
        for node in inner.node:  # Made anew, since an exporter notes the paths of its source code.
            if node.domain or any(each.HasField("g") for each in node.attribute):
                raise NotExportable(f"its network needs the operator {node.op_type}")
            inputs, outputs = ([names[name] for name in side] for side in (node.input, node.output))
            self._nodes.append(helper.make_node(node.op_type, inputs, outputs))
            self._nodes[-1].attribute.extend(node.attribute)
        return Tensor(self, names[inner.output[0].name])

    def beside(self, parts: Sequence[Tensor]) -> Tensor:
        return parts[0] if len(parts) == 1 else self.node("Concat", *parts, axis=1)

    def model(self, metadata: dict[str, str]) -> onnx.ModelProto:
        model = helper.make_model(
            helper.make_graph(self._nodes, "lupi", self._inputs, self._outputs, self._constants),
            opset_imports=[helper.make_opsetid(*opset) for opset in self._opsets.items()],
            ir_version=_IR_VERSION,
            producer_name="lupi",
            producer_version=__version__,
        )
        helper.set_model_props(model, metadata)
        return model

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype({"f": np.float64, "i": np.int64}.get(array.dtype.kind, array.dtype))
        self._constants.append(numpy_helper.from_array(array, next(self._names)))
        return self._constants[-1].name


def _declared(name: str, dtype: Any, shape: Sequence[int | str], about: str) -> onnx.ValueInfoProto:
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element, shape, about)
