"""Run a graph forward on ONNX Runtime."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx_ir

from trigpoint.ir.arrays import Array, to_numpy
from trigpoint.ir.dataflow import DataFlow
from trigpoint.ir.errors import IrError, unknown_name
from trigpoint.ir.executors._runtime import NEWEST_IR_VERSION, RuntimeSession
from trigpoint.ir.graph import Ir
from trigpoint.ir.loading import load
from trigpoint.ir.maps import serialize
from trigpoint.ir.passes import inline, prune
from trigpoint.ir.saving import SMALL
from trigpoint.ir.statistics import running_statistics


class OrtExecutor:
    """Computes `outputs` (the model's own by default) on the CPU. `inputs` lists the inputs that are needed.

    The runtime fuses and packs the weights that are constant. So a weight given to `run` is cheap to change but
    slower to use, and one given to `bake` the other way round.
    """

    def __init__(self, model: Ir, outputs: Iterable[str] | None = None, threads: int | None = None) -> None:
        names = model.resolve(model.outputs if outputs is None else outputs)
        self._known_weights = set(model.weights)
        self._model = inline(model)
        self._model.set_data_flow(DataFlow())
        prune.edit(self._model, names)
        self.inputs, self.outputs = self._model.inputs, self._model.outputs
        self._threads = threads or 0
        self._weights = self._model.weights
        self._statistics = frozenset(running_statistics(self._model))
        self._fed = self._statistics
        self._unsafe_optimizers = _unsafe_optimizers(self._model.model.graph)
        self._skeleton = self._serialize()
        self._session: RuntimeSession | None = self._start()

    def bake(self, weights: Mapping[str, Any]) -> None:
        """Give some weights new constant values. The next `run` rebuilds the runtime's session."""
        self._weights |= {name: array.copy() for name, array in self._needed(weights).items()}
        self._session = None

    def fused(self) -> Ir:
        """The model as the runtime runs it, with its weights fused and packed. It suits only this kind of processor."""
        with TemporaryDirectory() as folder:
            self._start(path := Path(folder, "fused.onnx"))
            return load(path.read_bytes())

    def run(self, inputs: Mapping[str, Any], weights: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """The results are the caller's own. Other names in `weights` than in the last call rebuild the session."""
        if missing := [name for name in self.inputs if name not in inputs]:
            raise IrError(f"The input {missing[0]!r} is missing.")
        feed: dict[str, Any] = self._needed(weights or {})
        # In training mode, the runtime's BatchNormalization writes to the statistics that it reads.
        statistics = {name: feed.get(name, self._weights[name]) for name in self._statistics}
        feed |= {name: array.copy() for name, array in statistics.items()}
        if feed.keys() != self._fed:
            self._fed, self._session = frozenset(feed), None
            self._skeleton = self._serialize()
        if self._session is None:
            self._session = self._start()
        for name in self.inputs:
            value = inputs[name]
            feed[name] = value if value is None or isinstance(value, list | dict) else to_numpy(value)
        results = self._session.run(feed)
        # Some versions hand back the very array of an output that was fed.
        given = feed | statistics
        unchanged = {name: given[name].copy() for name in self.outputs if isinstance(given.get(name), np.ndarray)}
        return dict(zip(self.outputs, results, strict=True)) | unchanged

    def _needed(self, weights: Mapping[str, Any]) -> dict[str, Array]:
        for name in weights.keys() - self._known_weights:
            raise unknown_name("weight", name, self._known_weights)
        return {name: to_numpy(value) for name, value in weights.items() if name in self._weights}

    def _serialize(self) -> Any:
        """The model without its large weights, which the runtime takes straight from our arrays."""
        model = self._model.model.clone()
        model.ir_version = min(model.ir_version, NEWEST_IR_VERSION)
        used = {node.domain for node in model.graph.all_nodes()}
        for domain in model.opset_imports.keys() - used - {""}:
            del model.opset_imports[domain]
        for name, array in self._weights.items():
            value = model.graph.initializers[name]
            if name in self._fed:
                del model.graph.initializers[name]
                value.const_value = None
                model.graph.inputs.append(value)
            elif _is_external(array):
                assert value.dtype is not None
                shape = onnx_ir.Shape(array.shape)
                value.const_value = onnx_ir.ExternalTensor(
                    "memory", 0, array.nbytes, value.dtype, shape=shape, name=name
                )
        return serialize(model)

    def _start(self, saved: Path | None = None) -> RuntimeSession:
        external = {}
        for stored in self._skeleton.graph.initializer:
            array = self._weights.get(stored.name)
            if array is not None and _is_external(array):
                external[stored.name] = array
            elif array is not None:
                stored.CopyFrom(onnx_ir.serde.serialize_tensor(onnx_ir.tensor(array, name=stored.name)))
        model = self._skeleton.SerializeToString()
        return RuntimeSession(model, self._threads, external, self._unsafe_optimizers, saved=saved)


def _unsafe_optimizers(graph: onnx_ir.Graph) -> list[str]:
    unsafe = []
    # It would remove even a Dropout that is in training mode.
    if any(node.op_type == "Dropout" and len(node.inputs) > 2 for node in graph.all_nodes()):
        unsafe.append("EliminateDropout")
    # Folding a branch inside a branch can crash the process, as with PyTorch's export of EmbeddingBag.
    if any(node.op_type == "If" for inner in graph.subgraphs() for node in inner):
        unsafe.append("ConstantFolding")
    return unsafe


def _is_external(array: Array) -> bool:
    return array.nbytes > SMALL and array.dtype.kind == "f"
