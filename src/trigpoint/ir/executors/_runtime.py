"""ONNX Runtime's session, with our errors, and with the types that NumPy itself lacks."""

import ctypes
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir
from onnx_ir import DataType

from trigpoint.core import requires
from trigpoint.ir.arrays import Array
from trigpoint.ir.errors import IrError, first_line

NEWEST_IR_VERSION = 10  # The runtime refuses versions newer than itself, though they only add types.
_FATAL_ONLY = 4  # It would print each error that it also raises.
# The runtime cannot convert these to or from arrays, so their bytes are copied.
_NARROW = {dtype.numpy(): dtype for dtype in DataType if dtype and dtype.numpy().type.__module__ == "ml_dtypes"}
_NARROW_NAMES = {f"tensor({dtype.name.lower()})" for dtype in _NARROW.values()}


class RuntimeSession:
    """Runs a serialised `model` on the CPU. `external` has the data of the initializers that are marked external.

    A session for one node is `lean`: it is not optimised, and between runs it keeps no memory and no busy thread.
    The optimised model is written to `saved`, if that is given.
    """

    def __init__(
        self,
        model: bytes,
        threads: int,
        external: Mapping[str, Array] | None = None,
        disabled_optimizers: Sequence[str] = (),
        lean: bool = False,
        saved: Path | None = None,
    ) -> None:
        with requires("ir"):
            import onnxruntime

        options = onnxruntime.SessionOptions()
        options.log_severity_level = _FATAL_ONLY
        options.intra_op_num_threads = threads
        if saved:
            options.optimized_model_filepath = str(saved)
        if lean:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
            options.enable_cpu_mem_arena = options.enable_mem_pattern = False
            options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # The runtime may keep pointers into these.
        self._borrowed = {name: _to_runtime(array) for name, array in (external or {}).items()}
        if self._borrowed:
            options.add_external_initializers(list(self._borrowed), list(self._borrowed.values()))
        try:
            self._session = onnxruntime.InferenceSession(
                model, options, ["CPUExecutionProvider"], disabled_optimizers=disabled_optimizers, enable_fallback=False
            )
        except Exception as error:  # The runtime's errors have no base class of their own.
            raise IrError(f"ONNX Runtime cannot run this model: {_reason(error)}.") from error
        outputs = self._session.get_outputs()
        self._plain = [output.name for output in outputs if output.type not in _NARROW_NAMES]
        self._narrow = [output.name for output in outputs if output.type in _NARROW_NAMES]
        self._outputs = [output.name for output in outputs]
        self._only_numbers = all(re.fullmatch(r"tensor\((?!string).*", output.type) for output in outputs)

    def run(self, feed: Mapping[str, Any]) -> list[Any]:
        """All of the model's outputs, in its order."""
        try:
            if not self._narrow:
                fed = {name: _to_runtime(value) if _is_narrow(value) else value for name, value in feed.items()}
                return list(self._session.run(self._outputs, fed))
            fed = {name: _to_runtime(value) for name, value in feed.items()}
            names = self._outputs if self._only_numbers else self._narrow
            results = dict(zip(names, map(_from_runtime, self._session.run_with_ort_values(names, fed)), strict=True))
            if not self._only_numbers:  # Text, sequences and maps come back only from the other call.
                results.update(zip(self._plain, self._session.run(self._plain, fed), strict=True))
            return [results[name] for name in self._outputs]
        except Exception as error:
            raise IrError(f"ONNX Runtime failed: {_reason(error)}.") from error


def _is_narrow(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype in _NARROW


def _to_runtime(array: Array) -> Any:
    import onnxruntime

    if not _is_narrow(array):
        return onnxruntime.OrtValue.ortvalue_from_numpy(np.asarray(array, order="C"))
    value = onnxruntime.OrtValue.ortvalue_from_shape_and_type(list(array.shape), int(_NARROW[array.dtype]))
    if packed := onnx_ir.tensor(array).tobytes():
        ctypes.memmove(value.data_ptr(), packed, min(len(packed), value.tensor_size_in_bytes()))
    return value


def _from_runtime(value: Any) -> Array:
    dtype, shape = DataType(value.element_type()), value.shape()
    if not (size := value.tensor_size_in_bytes()):
        return np.empty(shape, dtype.numpy())
    data = np.frombuffer(ctypes.string_at(value.data_ptr(), size), np.uint8).copy()
    if dtype.bitwidth < 8:
        return onnx_ir.PackedTensor(data, dtype, shape=shape).numpy()
    return data.view(dtype.numpy()).reshape(shape)


def _reason(error: Exception) -> str:
    """The message without its boilerplate, such as "[ONNXRuntimeError] : 2 : INVALID_ARGUMENT : "."""
    reason = first_line(error).split(" : ", 3)[-1]
    return re.sub(r"Non-zero status code returned while running (\w+) node.*?Message:", r"in \1,", reason)
