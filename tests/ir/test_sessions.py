import numpy as np
import onnx
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional

from tests.ir.graphs import WEIGHT, data, parse, regression, sgd
from trigpoint import ir


def eager(inputs, optimizer, share=1):
    """The plain twin of a TrainingSession on `regression`. `inputs` have the leading axes [batches, accumulation]."""
    w, b = torch.tensor(WEIGHT, requires_grad=True), torch.tensor([0.25], requires_grad=True)
    optimizer, losses = optimizer([w, b]), []
    for xs, ys in zip(torch.tensor(inputs["x"]), torch.tensor(inputs["y"]), strict=True):

        def evaluate(xs=xs, ys=ys):
            optimizer.zero_grad()
            total = sum(functional.mse_loss(x @ w + b, y) for x, y in zip(xs, ys, strict=True)) * share
            total.backward()
            return total

        losses.append([functional.mse_loss(x @ w + b, y).item() for x, y in zip(xs, ys, strict=True)])
        optimizer.step(evaluate)
    return np.array(losses), w.detach().numpy()


@settings(max_examples=25)
@given(st.integers(1, 3), st.integers(1, 2), st.integers(1, 3), st.booleans(), st.sampled_from(["sum", "mean"]))
def test_anchor_shapes_and_values(groups, period, accumulation, fixed_rank, reduction):
    batches = groups * period
    inputs = data(batches, accumulation)
    flow = ir.DataFlow(batches, {"loss": "All", "x": ir.AnchorReturnType("EveryN", period), "y": "Sum", "b": "Final"})
    options = {"accumulation": accumulation, "fixed_rank": fixed_rank, "reduction": reduction}
    session = ir.TrainingSession(regression(), flow, loss="loss", optimizer=sgd(0.05), **options)
    found = session.run(inputs)

    def leading(*sizes):
        return [size for size in sizes if fixed_rank or size > 1]

    losses, w = eager(inputs, sgd(0.05), 1 if reduction == "sum" else 1 / accumulation)
    expected = {
        "loss": losses.reshape(leading(batches, accumulation)),
        "x": inputs["x"][period - 1 :: period].reshape(*leading(groups, accumulation), 4, 3),
        "y": inputs["y"].sum((0, 1)),
    }
    for name, array in expected.items():
        np.testing.assert_allclose(found[name], array.astype(np.float32), rtol=1e-5, atol=1e-6, strict=True)
    assert found["b"].shape == (1,)
    np.testing.assert_allclose(session.read_weights()["w"], w, atol=1e-6)


@pytest.mark.parametrize("layout", [(3, 4), (12,)])
def test_batches_may_be_stacked_or_joined(layout, executor):
    x = data(3)["x"]
    flow = ir.DataFlow(3, {"prediction": "All", "product": "Final", "w": "Sum"})
    session = ir.InferenceSession(regression(), flow, executor=executor)
    for _ in range(2):
        found = session.run({"x": x.reshape(*layout, 3)})
        np.testing.assert_allclose(found["prediction"], x @ WEIGHT + 0.25, atol=1e-6, strict=True)
        np.testing.assert_allclose(found["product"], x[-1] @ WEIGHT, atol=1e-6, strict=True)
        np.testing.assert_array_equal(found["w"], 3 * WEIGHT)


@pytest.mark.parametrize(
    "optimizer",
    [
        lambda weights: torch.optim.AdamW(weights, lr=0.1),
        lambda weights: torch.optim.SGD([{"params": weights[:1], "lr": 0.01}, {"params": weights[1:]}], 0.1, 0.9),
        lambda weights: torch.optim.LBFGS(weights, max_iter=3, line_search_fn="strong_wolfe"),
    ],
)
def test_any_optimizer(optimizer):
    inputs = data(3, 2)
    session = ir.TrainingSession(regression(), ir.DataFlow(3), loss="loss", optimizer=optimizer, accumulation=2)
    losses, w = eager(inputs, optimizer)
    np.testing.assert_allclose(session.run(inputs)["loss"], losses, rtol=1e-3)
    np.testing.assert_allclose(session.read_weights("w")["w"], w, atol=1e-4)


def test_sparse_adam_moves_only_the_rows_that_were_used():
    builder = ir.Builder()
    rows = builder.op("Gather", builder.weight("table", np.ones((3, 2))), builder.input("i", [1], "int64"))
    session = ir.TrainingSession(builder.ir, loss=builder.op("ReduceSum", rows), optimizer=torch.optim.SparseAdam)
    for row in (0, 2):
        session.run({"i": [row]})
    assert session.read_weights()["table"][:2, 0] == pytest.approx([0.999, 1])


def test_gradient_anchors_belong_to_one_micro_batch():
    model, inputs = regression(), data(2)
    model.set_trainable("w")
    flow = ir.DataFlow(1, ["error", "w", "Accum___w", *map(ir.gradient, ["w", "b", "x", "product", "loss"])])
    session = ir.TrainingSession(model, flow, loss="loss", optimizer=sgd(), accumulation=2, reduction="mean")
    found = session.run(inputs)
    slope = found["error"] / 2
    expected = {
        "w": [WEIGHT, WEIGHT],
        "Gradient___loss": [1, 1],
        "Gradient___product": slope,
        "Gradient___b": slope.sum(1),
        "Gradient___x": slope @ WEIGHT.T,
        "Gradient___w": inputs["x"].swapaxes(1, 2) @ slope,
        "Accum___w": np.cumsum(found["Gradient___w"], 0) / 2,
    }
    for name, array in expected.items():
        np.testing.assert_allclose(found[name], array, atol=1e-6)
    assert session.read_weights()["b"] == 0.25


def test_a_loss_is_added_to_a_model_that_has_none(tmp_path):
    model, inputs = ir.passes.prune(regression(), ["prediction"]), data(3, 2)
    session = ir.TrainingSession(model, ir.DataFlow(3), loss=functional.mse_loss, optimizer=sgd(), accumulation=2)
    found = session.run({"x": inputs["x"], "labels": inputs["y"].astype(np.float64)})
    losses, w = eager(inputs, sgd())
    np.testing.assert_allclose(found["loss"], losses, rtol=1e-5)

    session.save(tmp_path / "trained.onnx")
    onnx.checker.check_model(tmp_path / "trained.onnx", full_check=True)
    for trained in (ir.load(tmp_path / "trained.onnx"), session.to_ir()):
        assert list(ir.InferenceSession(trained).run({"x": data()["x"]})) == ["prediction"]
        np.testing.assert_allclose(trained.weights["w"], w, atol=1e-6)
    np.testing.assert_array_equal(model.weights["w"], WEIGHT)


def test_weights_are_written_between_runs(executor):
    session, inputs = ir.InferenceSession(regression(), executor=executor), data()
    for value in (1, 2):
        w = np.full((3, 1), value, np.float32)
        session.write_weights({"w": w})
        w[:] = 0
        session.read_weights()["w"][:] = 0
        np.testing.assert_allclose(session.run(inputs)["prediction"].T[0], value * inputs["x"].sum(1) + 0.25, atol=1e-6)
    assert session.to_ir().weights["w"].tolist() == [[2]] * 3


def test_results_are_the_callers_own(executor):
    text = """(float[N] x) => (float[N] y) <float[2] w = {1, 2}, int64[1] k = {3}, int64[1] flat = {-1}> {
        same = Identity(x)  view = Reshape(x, flat)  folded = Neg(k)  y = Mul(x, w)
    }"""
    flow = ir.DataFlow(1, ["x", "w", "k", "same", "view", "folded", "y"])
    session, x = ir.InferenceSession(ir.load(parse(text)), flow, executor=executor), np.float32([5, 6])
    expected = {"x": [5, 6], "w": [1, 2], "k": [3], "same": [5, 6], "view": [5, 6], "folded": [-3], "y": [5, 12]}
    for _ in range(3):
        for name, array in session.run({"x": x}).items():
            assert array.tolist() == expected[name]
            array[:] = 0
        session.write_weights({"w": [1, 2]})


def test_training_goes_on_from_written_weights():
    session = ir.TrainingSession(regression(), loss="loss", optimizer=sgd())
    start = session.read_weights()
    first, second = session.run(data())["loss"], session.run(data())["loss"]
    session.write_weights(start)
    assert [session.run(data())["loss"] for _ in range(2)] == [first, second]
    assert second < first


def test_baked_and_fed_weights_agree():
    builder = ir.Builder()
    builder.output(builder.op("Add", builder.weight("large", np.zeros(1000)), builder.weight("small", np.zeros(1))))
    runtime, weights = ir.OrtExecutor(builder.ir, threads=1), {"large": np.arange(1000.0), "small": np.ones(1)}
    [fed] = runtime.run({}, weights).values()
    assert not runtime.run({})[runtime.outputs[0]].any()
    runtime.bake(weights)
    assert fed.tolist() == runtime.run({})[runtime.outputs[0]].tolist() == list(range(1, 1001))
    assert ir.OrtExecutor(runtime.fused()).run({})[runtime.outputs[0]].tolist() == fed.tolist()


@pytest.mark.parametrize(
    ("batches", "inputs", "message"),
    [
        (1, {"x": np.ones((4, 2))}, r"'x' must have the shape \[batch, 3\], but has \[4, 2\]"),
        (1, {"x": np.ones(3)}, r"but has \[3\]"),
        (1, {"x": np.ones((2, 4, 3))}, r"but has \[2, 4, 3\]"),
        (2, {"x": np.ones((3, 4, 3))}, r"must have the shape \[2, batch, 3\]"),
        (2, {"x": np.ones((5, 3))}, "not 2 batches"),
        (1, {"xx": np.ones((4, 3))}, "no input 'xx'. Did you mean 'x'"),
        (1, {}, "No array was given for the input 'x'"),
        (1, {"x": [["a", "b", "c"]]}, "must be float32, but holds text"),
        (1, {"x": [[1, 2, None]]}, "nulls"),
        (1, {"x": [[1e300, 0, 0]]}, "do not fit"),
        (1, {"x": [[1, 2, 3], [4]]}, "not a rectangular array"),
        (1, np.ones((4, 3)), "dict of arrays by name"),
    ],
)
def test_wrong_inputs(batches, inputs, message):
    with pytest.raises(ir.IrError, match=message):
        ir.InferenceSession(regression(), ir.DataFlow(batches, ["prediction"])).run(inputs)


def test_a_sequence_is_a_list_of_arrays(executor):
    model = ir.load(parse("(seq(float[]) x) => (float[] y) { y = ConcatFromSequence<axis = 0>(x) }"))
    session = ir.InferenceSession(model, executor=executor)
    np.testing.assert_array_equal(session.run({"x": [[1, 2], np.ones(1)]})["y"], np.float32([1, 2, 1]), strict=True)
    with pytest.raises(ir.IrError, match="list of arrays"):
        session.run({"x": 1})


def test_a_failing_node_is_named(executor):
    session = ir.InferenceSession(regression(), executor=executor)
    with pytest.raises(ir.IrError, match="Sub"), pytest.warns(ir.IrWarning):
        session.run({"x": np.ones((4, 3)), "y": np.ones((3, 1))})


def test_inputs_that_disagree_on_a_named_axis_get_one_warning():
    session = ir.InferenceSession(regression())
    with pytest.warns(ir.IrWarning, match="'batch' has the size 4 in the input 'x', but 1 in 'y'") as caught:
        for _ in range(2):
            session.run({"x": np.ones((4, 3)), "y": np.ones((1, 1))})
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(
    ("labels", "message"), [(["cat"] * 4, "must hold numbers"), (None, "must hold numbers"), ([[1], []], "rectangular")]
)
def test_wrong_targets(labels, message):
    session = ir.TrainingSession(regression(), loss=functional.cross_entropy, optimizer=sgd())
    with pytest.raises(ir.IrError, match=message):
        session.run({"x": data()["x"], "labels": labels})


@pytest.mark.parametrize(
    ("anchors", "options", "message"),
    [
        (["predicton"], {}, "no tensor 'predicton'. Did you mean 'prediction'"),
        (["Gradient___w"], {}, "only a TrainingSession"),
        ([], {"executor": "ort"}, "no executor 'ort'"),
        ([], {"device": "abacus"}, "device 'abacus' cannot be used"),
    ],
)
def test_wrong_inference_sessions(anchors, options, message):
    with pytest.raises(ir.IrError, match=message):
        ir.InferenceSession(regression(), ir.DataFlow(1, anchors), **options)


@pytest.mark.parametrize(
    ("anchors", "options", "message"),
    [
        ([], {"loss": "lost"}, "Did you mean 'loss'"),
        ([], {"loss": "w"}, r"one element, but 'w' has the shape \[3, 1\]"),
        ([], {"loss": "error"}, r"one element, but 'error' has the shape \[4, 1\]"),
        ([], {"loss": ir.Loss(torch.sum, "x", ())}, "no trainable weight"),
        ([], {"loss": ir.Loss(functional.mse_loss, targets="y")}, "already has a tensor 'y'"),
        ([], {"loss": ir.Loss(functional.cross_entropy, ["w", "y"], ())}, r"loss failed on .* \[3, 1\], \[4, 1\]"),
        (["Gradient___error"], {"loss": ir.Loss(torch.sum, "prediction", ())}, "'error' has no gradient"),
        (["Accum___x"], {}, "only trainable weights"),
        ([], {"accumulation": 0}, "at least 1"),
        ([], {"optimizer": torch.optim.SGD([torch.ones(1)])}, "must make an optimiser"),
        ([], {"optimizer": lambda _: torch.optim.SGD([torch.ones(1)])}, "not the session's"),
    ],
)
def test_wrong_training_sessions(anchors, options, message):
    options = {"loss": "loss", "optimizer": sgd()} | options
    with pytest.raises(ir.IrError, match=message):
        ir.TrainingSession(regression(), ir.DataFlow(1, anchors), **options).run(data())


def test_training_through_quantisation_is_refused():
    model = parse("""(float[2] x) => (float y) <float[2] w = {1, 2}> {
        q, scale, zero = DynamicQuantizeLinear(w)  v = DequantizeLinear(q, scale, zero)  y = MatMul(x, v)
    }""")
    with pytest.raises(ir.IrError, match="'w' reaches the loss through DynamicQuantizeLinear"):
        ir.TrainingSession(ir.load(model), loss="y", optimizer=sgd())


def test_unsupported_ops_are_listed_at_once_and_onnx_runtime_is_offered():
    model = ir.load(
        parse("""(float[1, 1, 4, 4] x, float[1, 5] box) => (float[1, 1, 1, 1] y) <float[1] w = {2}> {
            v = Mul(x, w)  a = MaxRoiPool<pooled_shape = [1, 1]>(v, box)  b = MaxRoiPool<pooled_shape = [1, 1]>(x, box)
            text = Cast<to = 8>(a)  c = Cast<to = 1>(text)  y = Add(b, c)
        }""")
    )
    with pytest.raises(ir.UnsupportedError) as caught:
        ir.TrainingSession(model, loss="y", optimizer=sgd())
    for part in ("MaxRoiPool: no kernel (2 nodes)", "Cast: the type string", "ONNX Runtime"):
        assert part in str(caught.value)
    assert ir.unsupported(ir.passes.prune(model, ["v"])) == []
    assert ir.InferenceSession(model).run({"x": np.ones((1, 1, 4, 4)), "box": [[0, 0, 0, 3, 3]]})["y"] == 3


def test_ops_that_no_executor_has():
    model = ir.load(parse("(float x) => (float z) { y = own.First(x)  z = own.Second(y) }"))
    with pytest.raises(ir.UnsupportedError, match=r"(?s)own.First: no kernel.*own.Second.*ONNX Runtime cannot run"):
        ir.InferenceSession(model)


def test_the_kernels_step_in_where_onnx_runtime_has_none():
    session = ir.InferenceSession(ir.load(parse("(bfloat16[1] x) => (bfloat16[1] y) { y = Tan(x) }", opset=22)))
    assert session.executor == "torch"
    assert float(session.run({"x": [1]})["y"][0]) == pytest.approx(np.tan(1), rel=0.01)


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_training_on_cuda():
    inputs = data(3, 1)
    session = ir.TrainingSession(regression(), ir.DataFlow(3), loss="loss", optimizer=sgd(), device="cuda")
    np.testing.assert_allclose(session.run(inputs)["loss"], eager(inputs, sgd())[0][:, 0], rtol=1e-4)


@pytest.mark.parametrize("optimizer", [None, sgd()], ids=["none", "idle"])
def test_an_inputs_gradient_needs_no_trainable_weight(optimizer):
    model, batch = regression(), data()
    model.set_trainable([])
    session = ir.TrainingSession(model, ir.DataFlow(1, [ir.gradient("x")]), loss="loss", optimizer=optimizer)
    expected = (batch["x"] @ WEIGHT + 0.25 - batch["y"]) @ WEIGHT.T / 2
    for _ in range(2):
        np.testing.assert_allclose(session.run(batch)[ir.gradient("x")], expected, rtol=1e-5)


def test_with_no_optimiser_nothing_is_trained():
    session = ir.TrainingSession(regression(), ir.DataFlow(1, [ir.gradient("w")]), loss="loss")
    first, second = (session.run(data())[ir.gradient("w")] for _ in range(2))
    assert first.any()
    np.testing.assert_array_equal(first, second)
    with pytest.raises(ir.IrError, match="nothing to do"):
        ir.TrainingSession(regression(), loss="loss")


def test_an_inputs_gradient_through_rounding_is_refused():
    text = (
        "(float x) => (float y) <float s = {1}> { q = QuantizeLinear(x, s)  d = DequantizeLinear(q, s)  y = Add(d, x) }"
    )
    with pytest.raises(ir.IrError, match="'x' reaches the loss through QuantizeLinear"):
        ir.TrainingSession(ir.load(parse(text)), ir.DataFlow(1, [ir.gradient("x")]), loss="y")
