"""Fewer points: the tolerance holds, or the points are evaluated."""

import itertools
import re
import time

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from torch import nn
from torch.nn.functional import binary_cross_entropy, cross_entropy

from tests.landscape.toys import FORMULA_BATCHES, Formula, accuracy, blobs, mean_output, mlp, train, twin_surface
from trigpoint.landscape import surface
from trigpoint.landscape.engine import field, finish, guide, routes, sketch
from trigpoint.landscape.engine.refine import coarse_to_fine
from trigpoint.landscape.engine.stencils import stencils


def of_formula(function, size=41, loss=mean_output, **options):
    """The surface, and its exact values."""
    result = surface(Formula(function), FORMULA_BATCHES, loss, size, seed=3, engine="plain", **options)
    u, v = (direction["weight"][0].numpy() for direction in result.directions)
    a, b = np.meshgrid(result.x, result.y)
    outputs = function(torch.tensor(a * u[0] + b * v[0]), torch.tensor(a * u[1] + b * v[1]))
    return result, np.array([[float(loss(output, None)) for output in row] for row in outputs])


def assert_within(result, exact, tolerance):
    errors = np.abs(result.loss / exact - 1)
    assert np.quantile(errors, 0.99) <= tolerance and errors.max() < 3 * tolerance
    assert errors[result.exact].max() < 1e-4
    assert errors.max() / 5 <= result.error <= tolerance


@pytest.fixture(scope="module")
def network():
    torch.manual_seed(0)
    batches = blobs((256, 256))
    model = train(mlp(), batches, epochs=15)
    result = surface(model, batches, cross_entropy, size=31, metrics={"accuracy": accuracy})
    return model, batches, result, twin_surface(model, batches, result)


def test_a_network_needs_few_points(network):
    model, batches, result, exact = network
    assert_within(result, exact, 0.01)
    assert result.exact.mean() < 0.45 and result.exact[15, 15]
    assert "outputs interpolated" in result.route
    gaps = np.abs(result.metrics["accuracy"] - twin_surface(model, batches, result, accuracy))
    assert gaps.max() < 0.03 and 0 < result.metric_errors["accuracy"] < 0.03


@pytest.mark.parametrize("points_that_fit", [10, 100])
def test_outputs_past_the_cap_are_dropped_and_the_tolerance_still_holds(network, monkeypatch, points_that_fit):
    model, batches, _, exact = network
    monkeypatch.setattr(field, "CAP", points_that_fit * 512 * 3 * 4)
    result = surface(model, batches, cross_entropy, size=31, tolerance=0.005, metrics={"accuracy": accuracy})
    assert_within(result, exact, 0.005)
    assert "losses interpolated" in result.route
    assert result.metrics["accuracy"].max() <= 1


def test_a_tighter_tolerance_takes_more_points():
    counts = []
    for tolerance in (0.03, 0.003):
        result, exact = of_formula(lambda p, q: 2 + torch.sin(4 * p) * torch.cos(3 * q), tolerance=tolerance)
        assert_within(result, exact, tolerance)
        counts.append(result.exact.sum())
    assert counts[0] < counts[1] < exact.size / 2


def test_a_sharp_well_is_refined_locally():
    result, exact = of_formula(lambda p, q: 1.01 - torch.exp(-200 * (p**2 + q**2)))
    assert_within(result, exact, 0.01)
    assert result.exact[17:24, 17:24].mean() > 3 * result.exact.mean()


def test_a_loss_that_changes_sign():
    assert_within(*of_formula(lambda p, q: torch.sin(3 * p) + q.abs() - 0.2), 0.01)


@pytest.mark.parametrize("size", [(51, 9), (8, 101)])
def test_narrow_grids(size):
    assert_within(*of_formula(lambda p, q: 2 + torch.sin(2 * p) + q**2, size), 0.01)


@pytest.mark.parametrize("depth", [0.5, 0.03])
def test_a_rough_surface_is_fully_evaluated(depth):
    result, exact = of_formula(lambda p, q: 1 + depth * torch.sin(1e4 * p**2 + 3e3 * q), size=25)
    assert result.exact.all() and result.error == 0
    assert_allclose(result.loss, exact, rtol=1e-6)


def test_a_flat_surface():
    result, _ = of_formula(lambda p, q: 0 * p)
    assert not result.loss.any() and result.error == 0 and result.exact.sum() < 100


@pytest.mark.parametrize(
    ("function", "loss"),
    [
        (lambda p, q: 3 + 0 * (0.6 - p).sqrt() + q, mean_output),
        (lambda p, q: torch.where(p**2 + q**2 > 1, torch.inf, 3 + p), mean_output),
        (lambda p, q: torch.where((p - 0.3) ** 2 + q**2 < 0.04, torch.nan, 3 + p), mean_output),
        (lambda p, q: p * torch.nan, mean_output),
        # Too small for any coarse point to land in: only the interpolated outputs show it.
        (lambda p, q: (p - 0.11) ** 2 + (q - 0.13) ** 2 - 0.003, lambda outputs, _: 3 + outputs.sqrt().mean()),
    ],
)
def test_non_finite_regions_are_never_smoothed_over(function, loss):
    result, exact = of_formula(function, size=31, loss=loss)
    assert not np.isfinite(exact).all()
    assert result.exact[~np.isfinite(exact)].all()
    assert_allclose(result.loss, exact, rtol=0.03)


def test_interpolated_probabilities_may_leave_the_domain_of_the_loss():
    model = nn.Sequential(nn.Linear(6, 1), nn.Sigmoid())
    model[0].weight.data *= 6
    batches = [(inputs, (labels[:, None] == 0).float()) for inputs, labels in blobs((64,))]
    result = surface(model, batches, binary_cross_entropy, size=21)
    exact = surface(model, batches, binary_cross_entropy, size=21, tolerance=0)
    assert_allclose(result.loss, exact.loss, rtol=0.03)
    assert result.exact.mean() < 0.5


def test_a_metric_that_is_no_plain_mean_keeps_its_batches():
    model, batches = mlp(), blobs()
    result = surface(model, batches, cross_entropy, size=15, metrics={"size": lambda _, labels: len(labels)})
    assert_allclose(result.metrics["size"], (128**2 + 128**2 + 44**2) / 300)
    assert not result.exact.all()


@pytest.mark.parametrize(
    ("loss", "most_scored"),
    [
        (lambda outputs, _: 1 + outputs.mean() ** 2, 0.4),
        # Bends where the outputs do not, so that only scoring them shows it.
        (lambda outputs, _: 0.1 + abs(outputs.mean() - 0.3), 1),
    ],
)
def test_costly_outputs_are_scored_only_where_a_spline_will_not_do(monkeypatch, loss, most_scored):
    scored = []
    monkeypatch.setattr(finish, "_COSTLY", 1)
    monkeypatch.setattr(finish, "_score", lambda *call, score=finish._score: (scored.extend(call[1]), score(*call)))
    result, exact = of_formula(lambda p, q: p + q**2, loss=loss, metrics={"mean": mean_output})
    assert len(scored) <= most_scored * (~result.exact).sum()
    assert_allclose(result.loss, exact, rtol=3e-3)
    assert_allclose([float(loss(mean, None)) for mean in result.metrics["mean"].ravel()], exact.ravel(), atol=0.02)


class Ripples(nn.Module):
    """Every sample's outputs are a mixture of the same few ripples, as a deep network's bend at the same places."""

    def __init__(self, hole=False, batch_size=None):
        super().__init__()
        self.weight = nn.Parameter(torch.tensor([[1.0, 0.0]]))
        self.hole, self.batch_size = hole, batch_size

    def forward(self, x):
        p, q = self.weight[0]
        ripples = torch.stack([(9 * p).sin(), (8 * q).cos(), (7 * (p + q)).sin().abs(), (p * q).tanh()])
        outputs = x.view(self.batch_size or len(x), 10, 4) @ ripples
        return outputs + 0 * ((p - 1.1) ** 2 + (q - 0.2) ** 2 - 0.002).sqrt() if self.hole else outputs


class TwoHeads(Ripples):
    def forward(self, x):
        outputs = super().forward(x)
        return {"first": outputs[:, :3], "unused": x, "rest": outputs[:, 3:]}


class OneOutput(Ripples):
    def forward(self, x):
        return super().forward(x)[:, 0]


def rippled(monkeypatch, model, pays, samples=256, loss=cross_entropy):
    monkeypatch.setattr(sketch, "_PAYS", -np.inf if pays else np.inf)
    monkeypatch.setattr(routes, "_CAPTURE_PAYS", {})
    monkeypatch.setattr(routes, "_TUNING_PAYS", np.inf)
    torch.manual_seed(0)
    batches = [(torch.randn(samples, 40) + torch.randn(40), torch.randint(3, (samples,)))]
    result = surface(model, batches, loss, size=31, seed=3)
    return result, surface(model, batches, loss, size=31, seed=3, tolerance=0).loss


def test_a_few_samples_guide_the_others(monkeypatch):
    (guided, exact), (unguided, _) = (rippled(monkeypatch, Ripples(), pays) for pays in (True, False))
    assert "guided by 16 samples" in guided.route and "guided" not in unguided.route
    assert_allclose(guided.loss, exact, rtol=0.01)
    assert guided.exact.sum() < unguided.exact.sum() / 3


@pytest.mark.parametrize(
    ("model", "samples", "loss", "words"),
    [
        (Ripples(), 512, cross_entropy, r"96 samples at \d+ more points and 16 samples"),
        (TwoHeads(), 512, lambda out, y: cross_entropy(torch.cat([out["rest"], out["first"]], 1), y), "16 samples"),
        (OneOutput(), 4096, lambda out, y: (out - y - 20).abs().mean(), "256 samples"),
    ],
)
def test_sketches_of_other_sizes_and_outputs(monkeypatch, model, samples, loss, words):
    result, exact = rippled(monkeypatch, model, True, samples, loss)
    errors = np.abs(result.loss / exact - 1)
    assert np.quantile(errors, 0.99) <= 0.01 and errors.max() < 0.03
    assert re.search(words, result.route) and result.exact.mean() < 0.3


def test_a_sketch_holds_the_outputs_of_all_samples_for_few_points_at_a_time(monkeypatch):
    monkeypatch.setattr(field, "_BLOCK", 10 * 256 * 10)
    held, passed_on = [], guide.Guide.passed_on

    def counted(self, flat, missed):
        held.append(len(flat))
        return passed_on(self, flat, missed)

    monkeypatch.setattr(guide.Guide, "passed_on", counted)
    result, exact = rippled(monkeypatch, Ripples(), pays=True)
    assert "guided" in result.route and max(held) == 10
    assert_allclose(result.loss, exact, rtol=0.01)


def test_past_the_most_nodes_a_sketch_is_dropped_and_the_tolerance_still_holds(monkeypatch):
    monkeypatch.setattr(guide, "_MOST_NODES", 55)
    result, exact = rippled(monkeypatch, Ripples(), pays=True)
    assert "guided" not in result.route
    assert_allclose(result.loss, exact, rtol=0.03)


def test_a_node_that_is_left_out_is_kriged_as_if_it_were_none():
    generator = torch.Generator().manual_seed(0)
    features, places = (torch.rand(30, width, generator=generator, dtype=torch.float64) for width in (5, 2))
    weights, left_out = guide._kriging(features, places, torch.arange(20))
    without_first, _ = guide._kriging(features, places, torch.arange(1, 20))
    assert_allclose(weights[:20], np.eye(20), atol=1e-5)
    assert_allclose(left_out[0], [0, *without_first[0]], atol=1e-5)


def test_the_same_call_evaluates_the_same_points_however_long_they_take(monkeypatch):
    monkeypatch.setattr(sketch, "_PAYS", -np.inf)
    monkeypatch.setattr(routes, "_TUNING_PAYS", 0)
    model, batches = Ripples(), [(torch.randn(256, 40) + torch.randn(40), torch.randint(3, (256,)))]
    first = surface(model, batches, cross_entropy, size=21, span=0.6, seed=3)
    monkeypatch.setattr(time, "perf_counter", itertools.count().__next__)
    second = surface(model, batches, cross_entropy, size=21, span=0.6, seed=3)
    assert first.route == second.route and np.array_equal(first.loss, second.loss) and "guided" in first.route


def test_a_sketch_shows_every_non_finite_point(monkeypatch):
    result, exact = rippled(monkeypatch, Ripples(hole=True), pays=True)
    assert "guided" in result.route and 0 < np.isnan(exact).sum() < 9
    assert_allclose(result.loss, exact, rtol=0.01)


def test_a_model_with_a_fixed_batch_size_is_not_sketched(monkeypatch):
    result, exact = rippled(monkeypatch, Ripples(batch_size=256), pays=True)
    assert "guided" not in result.route
    assert_allclose(result.loss, exact, rtol=0.03)


@given(st.integers(1, 80), st.integers(2, 80))
def test_every_point_comes_once_and_the_corners_early(rows, columns):
    order = coarse_to_fine((rows, columns)).tolist()
    assert sorted(order) == list(range(rows * columns))
    assert {0, columns - 1, rows * columns - 1} <= set(order[:49])


@settings(max_examples=20)
@given(st.integers(0, 1000))
def test_stencils_are_exact_for_quadratics(seed):
    generator = np.random.default_rng(seed)
    nodes, targets, form = generator.random((40, 2)), generator.random((9, 2)), generator.normal(size=(3, 3))

    def quadratic(points):
        lifted = np.column_stack([points, np.ones(len(points))])
        return np.einsum("pi,ij,pj->p", lifted, form, lifted)

    found = stencils(nodes, targets)
    assert_allclose((found.weights * quadratic(nodes)[found.neighbours]).sum(axis=1), quadratic(targets), atol=1e-6)
