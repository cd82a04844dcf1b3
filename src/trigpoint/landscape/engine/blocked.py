"""Keeps a convolution's output in oneDNN's blocked layout, on a CPU, until a call needs the usual one.

Small networks spend their time reading and writing these outputs, so two things make them smaller:

- A block holds as many channels as a vector register does. A convolution with at most half as many takes its samples
  in pairs, as one sample with twice the channels.
- A ReLU waits for the next call. If that is a max pooling, the two change places, which gives the same numbers.
"""

import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

_BLOCK = 16 if torch.backends.cpu.get_cpu_capability() == "AVX512" else 8
_KEEP_LAYOUT = {"conv2d", "max_pool2d", "batch_norm", "__get__", "size", "dim"}
_SUMS = {"add", "add_", "__add__", "__iadd__"}
_PAIRED = "_holds_pairs"  # an attribute of tensors


class Blocked:
    """Makes one thread's torch calls. Every call must come through it, and `apply_relu` must follow the last."""

    def __init__(self, pairs: bool) -> None:
        self._pairs, self.was_used = pairs, False
        self._waiting: tuple[weakref.ref[Tensor], bool] | None = None  # a ReLU's result, and whether it is in place

    def call(self, func: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if self._waiting and func is functional.max_pool2d and args[0] is self._waiting[0]():
            return self._in_layout(func, args, kwargs).relu_()
        self.apply_relu()
        name = getattr(func, "__name__", "")
        if name in ("relu", "relu_") and args and _is_blocked(args[0]):
            in_place = name == "relu_" or kwargs.get("inplace", False)
            result = args[0] if in_place else _paired_if(_is_paired(args[0]), args[0].detach())
            self._waiting = weakref.ref(result), in_place
            return result
        if name == "conv2d" and args and _can_block(inputs := _unpaired(args[0])):
            self.was_used = True
            if self._pairs and not kwargs and (outputs := _convolved_in_pairs(inputs, *args[1:])) is not None:
                return outputs
            args = inputs.to_mkldnn(), *args[1:]
        return self._in_layout(func, args, kwargs)

    def apply_relu(self) -> None:
        """Unless the model has let go of the waiting result, as it usually has after pooling it."""
        waiting, self._waiting = self._waiting, None
        if waiting and (result := waiting[0]()) is not None:
            result.data = result.relu_() if waiting[1] else result.relu()

    def _in_layout(self, func: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        name = getattr(func, "__name__", "")
        try:
            if name == "max_pool2d":
                return _paired_if(_is_paired(args[0]), func(*args, **kwargs))
            is_sum = name in _SUMS and len(args) == 2 and all(map(_is_blocked, args)) and args[0].shape == args[1].shape
            if (is_sum or name in _KEEP_LAYOUT) and not any(map(_is_paired, args)):
                return func(*args, **kwargs)
        except RuntimeError:  # oneDNN lacks some forms, such as dilated pooling.
            pass
        return func(*map(usual, args), **{key: usual(value) for key, value in kwargs.items()})


def usual(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(usual, value))
    return value.to_dense() if _is_blocked(value := _unpaired(value)) else value


def _convolved_in_pairs(inputs: Tensor, weight: Tensor, bias: Tensor | None = None, *options: Any) -> Tensor | None:
    """None unless the outputs are narrow, and the inputs come in pairs and in one group."""
    (count, channels, *shape), width = inputs.shape, len(weight)
    if 2 * width > _BLOCK or count % 2 or weight.shape[1] != channels:
        return None
    doubled = weight.new_zeros(2 * width, 2 * channels, *weight.shape[2:])
    doubled[:width, :channels] = doubled[width:, channels:] = weight
    pairs = inputs.reshape(count // 2, 2 * channels, *shape).to_mkldnn()
    return _paired_if(True, functional.conv2d(pairs, doubled, None if bias is None else bias.repeat(2), *options))


def _paired_if(is_paired: bool, tensor: Tensor) -> Tensor:
    setattr(tensor, _PAIRED, is_paired)
    return tensor


def _is_paired(value: Any) -> bool:
    return getattr(value, _PAIRED, False) is True


def _unpaired(value: Any) -> Any:
    return value.to_dense().reshape(2 * len(value), -1, *value.shape[2:]) if _is_paired(value) else value


def _is_blocked(value: Any) -> bool:
    return isinstance(value, Tensor) and value.is_mkldnn


def _can_block(tensor: Tensor) -> bool:
    """oneDNN's ReLU and pooling may turn a NaN into a number."""
    return not tensor.is_mkldnn and tensor.dtype == torch.float32 and tensor.ndim == 4 and bool(tensor.sum().isfinite())
