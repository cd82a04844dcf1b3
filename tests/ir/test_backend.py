import re
import warnings

import numpy as np
import onnx
import pytest
from onnx.backend.test.loader import load_model_tests

from tests.helpers import ROOT
from tests.ir.graphs import parse
from trigpoint import ir
from trigpoint.ir import backend
from trigpoint.ir.kernels import KERNELS, RANDOM_OPS

PAGE = ROOT / "docs" / "ir-ops.md"


def unpack(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def agree(found, expected, case):
    if isinstance(expected, list):
        return len(found) == len(expected) and all(agree(*pair, case) for pair in zip(found, expected, strict=True))
    if expected is None:
        return found is None
    if (found.dtype, found.shape) != (expected.dtype, expected.shape):
        return False
    if expected.dtype.kind in "biu":
        return np.array_equal(found, expected)
    rtol = max(case.rtol, 2**-6) if expected.dtype.name == "bfloat16" else case.rtol  # As in ONNX's own runner.
    return np.allclose(found.astype(float), expected.astype(float), rtol, case.atol, equal_nan=True)


@pytest.mark.slow
def test_onnxs_node_tests_pass_or_are_refused_or_are_listed():
    with warnings.catch_warnings(action="ignore"):
        cases = load_model_tests(kind="node")
    passed, refused, differing = 0, 0, set()
    for case in cases:
        try:
            prepared = backend.prepare(case.model)
        except ir.UnsupportedError:
            refused += 1
            continue
        if all(
            agree(list(prepared.run(map(unpack, inputs))), [*map(unpack, outputs)], case)
            for inputs, outputs in case.data_sets
        ):
            passed += 1
        elif not any(node.op_type in RANDOM_OPS for node in case.model.graph.node):
            differing.add(case.name)
    drawn = len(cases) - passed - refused - len(differing)
    print(f"Of {len(cases)}: {passed} pass, {refused} are refused, {drawn} are random and {len(differing)} differ.")
    assert passed >= 1950
    assert len(differing) <= 20
    assert differing <= set(re.findall(r"`(test_\w+)`", PAGE.read_text()))


def test_the_page_lists_every_kernel():
    section = PAGE.read_text().partition("## Ops with a kernel")[2].partition("##")[0]
    assert re.findall(r"\w+", section) == sorted(KERNELS)


@pytest.mark.parametrize(
    ("node", "opset", "reason"),
    [
        ("Relu<slope = 2>(x)", 21, "Relu: the attribute slope is not implemented"),
        ("Add<broadcast = 1>(x, x)", 6, "Add: no kernel for opset 6"),
        ("Gelu(x)", 19, "Gelu: not part of opset 19"),
        ('Gelu<approximate = "sigmoid">(x)', 21, "Gelu: approximate='sigmoid' is not implemented"),
        ('RNN<activations = ["Softsign"]>(x, x, x)', 21, "RNN: activations=['Softsign'] is not implemented"),
        ("LSTM<clip = 1.0>(x, x, x)", 21, "LSTM: the attribute clip is not implemented"),
        ("Cast<to = 22>(x)", 21, "Cast: the type int4 is not implemented"),
        ("Add(a, b)  a, b = Neg(x)", 21, "Neg: 2 outputs are more than it has"),
        ("Relu(x)", 99, "opset 99"),
    ],
)
def test_a_kernel_refuses_what_it_does_not_implement(node, opset, reason):
    model = parse(f"(float[2] x) => (float[2] y) {{ y = {node} }}", opset)
    assert not backend.is_compatible(model)
    with pytest.raises(ir.UnsupportedError, match=re.escape(reason)):
        backend.prepare(model)


@pytest.mark.parametrize(
    ("node", "opset"),
    [
        ("Softmax(x)", 11),
        ("LogSoftmax<axis = -2>(x)", 11),
        ("Clip<min = -0.5>(x)", 10),
        ("Pad<pads = [0, 0, 1, -1, 0, 0, 0, 2], value = 3.0>(x)", 10),
        ("Slice<starts = [1], ends = [-1], axes = [3]>(x)", 9),
        ("ReduceMean<axes = [1, -1]>(x)", 11),
        ("Unsqueeze<axes = [-1, 0]>(x)", 11),
        ("Upsample<scales = [1.0, 1.0, 1.5, 2.0]>(x)", 8),
        ('Upsample<scales = [1.0, 1.0, 1.5, 2.0], mode = "linear">(x)', 8),
        ('MaxPool<kernel_shape = [2, 3], strides = [2, 2], auto_pad = "SAME_LOWER">(x)', 8),
    ],
)
def test_older_opsets_agree_with_onnx_runtime(node, opset):
    model = ir.load(parse(f"(float[2, 3, 4, 5] x) => (float[] y) {{ y = {node} }}", opset))
    inputs = {"x": np.random.default_rng(0).standard_normal((2, 3, 4, 5))}
    ours, theirs = (ir.InferenceSession(model, executor=name).run(inputs)["y"] for name in ("torch", "onnxruntime"))
    np.testing.assert_allclose(ours, theirs, atol=1e-6, strict=True)


def test_a_signal_without_its_last_axis_is_taken_as_onnx_runtime_takes_it():
    text = "(float[1, 12] x) => (float[] y) <int64 step = {2}, float[4] w = {0, 1, 1, 0}> { y = STFT(x, step, w) }"
    model, inputs = ir.load(parse(text)), {"x": np.random.default_rng(0).standard_normal((1, 12))}
    ours, theirs = (ir.InferenceSession(model, executor=name).run(inputs)["y"] for name in ("torch", "onnxruntime"))
    np.testing.assert_allclose(ours, theirs, atol=1e-5, strict=True)


def test_a_seed_makes_a_random_node_repeat_itself():
    model = parse("() => (float[1000] y) { y = RandomUniform<shape = [1000], low = 2.0, high = 4.0, seed = 1.0>() }")
    first, second = backend.prepare(model), backend.prepare(model)
    [y] = first.run([])
    assert (y.min(), y.mean(), y.max()) == pytest.approx((2, 3, 4), abs=0.1)
    assert np.array_equal(y, second.run([])["y"])
    assert not np.array_equal(y, first.run([])["y"])


def test_run_node():
    [total] = backend.run_node(onnx.helper.make_node("Add", ["a", "b"], ["c"]), [np.uint16([1]), np.uint16([2])])
    np.testing.assert_array_equal(total, np.uint16([3]), strict=True)
    assert backend.supports_device("CPU")
