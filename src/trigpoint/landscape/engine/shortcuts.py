"""Runs the model's own code more quickly, by standing in for some of its torch calls. Nothing is captured."""

import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from trigpoint.landscape.planes import Plane, Point
from trigpoint.landscape.task import Task

_FEWEST_FEATURES = 64  # With fewer inputs, a layer is quicker to repeat than its three stored results are to read.
_MOST_STORED = 512 * 2**20  # bytes
_BLOCKED = {"conv2d", "max_pool2d", "batch_norm", "__get__", "size", "dim"}
_SUMS = {"add", "add_", "__add__", "__iadd__"}


@dataclass(eq=False)
class Stored:
    """What the workers of one recipe share: for each batch, the first layer's outputs at the origin and its slopes."""

    first_layer: dict[tuple[torch.device, int], tuple[Tensor, Tensor, Tensor]] = field(default_factory=dict)
    has_blocked: bool = False

    def __reduce__(self) -> tuple[Any, ...]:
        return Stored, ()


class Shortcuts(TorchFunctionMode):
    """Three stand-ins, for a task whose model is already at the point.

    If the first call that reads a moving weight is a linear layer, its input is the same all over the plane. So its
    output is `base + a * along_u + b * along_v`, with three tensors that are computed once.

    On a CPU, a convolution's output stays in oneDNN's blocked layout until a call needs the usual one.

    A ReLU of such an output waits for the next call. If that is a max pooling, the two change places, which gives the
    same numbers and leaves the ReLU a fraction of them.
    """

    def __init__(self, task: Task, plane: Plane, stored: Stored) -> None:
        super().__init__()
        self._task, self._plane, self._stored = task, plane, stored
        held = (*task.model.named_parameters(), *task.model.named_buffers())
        self._names = {id(tensor): name for name, tensor in held}
        self._moving = {id(tensor) for name, tensor in held if name in plane.u}
        self._blocks = task.cost.convolves and task.device.type == "cpu" and torch.backends.mkldnn.is_available()
        self._point, self._batch, self._is_still = (0.0, 0.0), 0, True
        self._waiting: tuple[weakref.ref[Tensor], bool] | None = None  # a ReLU's result, and whether it is in place

    def forward(self, point: Point, pick: Callable[[Any], Sequence[Tensor]]) -> Iterator[list[Tensor]]:
        self._point, results = point, self._task.forward()
        for batch in range(len(self._task.batches)):
            self._batch, self._is_still = batch, True
            with self:
                _, outputs = next(results)
            self._apply_relu()
            yield [_usual(tensor) for tensor in pick(outputs)]

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if self._waiting and func is functional.max_pool2d and args[0] is self._waiting[0]():
            return self._call(func, args, kwargs).relu_()
        self._apply_relu()
        if self._is_still and self._reads_moving((*args, *kwargs.values())):
            if func is functional.linear and not kwargs and (outputs := self._first_layer(*args)) is not None:
                self._is_still = False
                return outputs
            result = self._call(func, args, kwargs)
            self._is_still = isinstance(result, torch.dtype | torch.device | torch.Size)
            return result
        return self._call(func, args, kwargs)

    def _apply_relu(self) -> None:
        """Unless the model has let go of the waiting result, as it usually has after pooling it."""
        waiting, self._waiting = self._waiting, None
        if waiting and (result := waiting[0]()) is not None:
            result.data = result.relu_() if waiting[1] else result.relu()

    def _reads_moving(self, values: Sequence[Any]) -> bool:
        return any(
            self._reads_moving(value) if isinstance(value, list | tuple) else id(value) in self._moving
            for value in values
        )

    def _first_layer(self, inputs: Tensor, *weights: Tensor | None) -> Tensor | None:
        key = self._task.device, self._batch
        if key not in self._stored.first_layer:
            names = [self._names.get(id(weight)) for weight in weights if weight is not None]
            if None in names or id(inputs) in self._moving or inputs.shape[-1] < _FEWEST_FEATURES:
                return None
            origin, inputs = self._plane.origin, _usual(inputs)
            each = 3 * inputs.nbytes // inputs.shape[-1] * len(origin[str(names[0])])
            if each * len(self._task.batches) > _MOST_STORED:
                return None
            base, along_u, along_v = (
                functional.linear(inputs, *(axis.get(name, 0 * origin[name]) for name in map(str, names)))
                for axis in (origin, self._plane.u, self._plane.v)
            )
            self._stored.first_layer[key] = base, along_u, along_v
        base, along_u, along_v = self._stored.first_layer[key]
        return torch.add(base, along_u, alpha=self._point[0]).add_(along_v, alpha=self._point[1])

    def _call(self, func: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if not self._blocks:
            return func(*args, **kwargs)
        name = getattr(func, "__name__", "")
        if name == "conv2d" and args and _can_block(args[0]):
            args, self._stored.has_blocked = (args[0].to_mkldnn(), *args[1:]), True
        if name in ("relu", "relu_") and args and _is_blocked(args[0]):
            in_place = name == "relu_" or kwargs.get("inplace", False)
            result = args[0] if in_place else args[0].detach()
            self._waiting = weakref.ref(result), in_place
            return result
        is_sum = name in _SUMS and len(args) == 2 and all(map(_is_blocked, args)) and args[0].shape == args[1].shape
        if is_sum or name in _BLOCKED:
            try:
                return func(*args, **kwargs)
            except RuntimeError:  # oneDNN lacks some forms, such as dilated pooling.
                pass
        return func(*map(_usual, args), **{key: _usual(value) for key, value in kwargs.items()})


def _is_blocked(value: Any) -> bool:
    return isinstance(value, Tensor) and value.is_mkldnn


def _can_block(tensor: Tensor) -> bool:
    """oneDNN's ReLU and pooling may turn a NaN into a number."""
    return not tensor.is_mkldnn and tensor.dtype == torch.float32 and tensor.ndim == 4 and bool(tensor.sum().isfinite())


def _usual(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_usual, value))
    return value.to_dense() if _is_blocked(value) else value
