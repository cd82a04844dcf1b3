"""The page's figures in Chromium: the numbers that they draw, their zoom and ranges, and the files that they save."""

import re
from xml.etree import ElementTree

import numpy as np
import PIL.Image
from playwright.sync_api import expect

from tests.report.stores import add_run, add_surface, seeds_of_three_lengths
from tests.report.test_page import drawn
from trigpoint import Text
from trigpoint.report import offline, write_report
from trigpoint.runs.store.searches import SearchRecords


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=2)
    page.mouse.up()


def saved(page, name):
    with page.expect_download() as download:
        page.get_by_label(f"Save {name}").click()
    assert download.value.suggested_filename == name
    return download.value.path()


def texts_in(svg):
    return " | ".join("".join(one.itertext()) for one in ElementTree.parse(svg).iterfind(".//{*}text"))


def check_mean(page, losses):
    (_, whole, partial), _ = drawn(page, "loss by step", "data.length === 3 && data[0].fill")
    at = np.array(whole["x"])
    means = [one if one is not None else other for one, other in zip(whole["y"], partial["y"], strict=True)]
    np.testing.assert_allclose(means, np.nanmean(losses, 0)[at], rtol=1e-12)
    assert [int(text.split()[-2]) for text in whole["text"]] == np.isfinite(losses).sum(0)[at].tolist()
    assert 2000 in at and at[[one is not None for one in whole["y"]]].max() == 2999


def test_a_mean_of_long_curves_is_numpys_and_a_zoom_brings_the_real_points(page, open_store):
    runs, losses = seeds_of_three_lengths(open_store.dora)
    open_store.dora.store.add_to_grid("one", [runs[0].sig])
    open_store.dora.store.add_to_grid("seeds", [xp.sig for xp in runs])
    page.goto(f"{open_store.address}#view=curves&grid=seeds&over=seed&log=1&raw=1")
    check_mean(page, losses)
    box = page.locator(".nsewdrag").first.bounding_box()
    x, y = box["x"] + box["width"] / 5, box["y"] + box["height"] * 0.8
    drag(page, (x, y), (x + 40, y + 40))
    expect(page).to_have_url(re.compile("zoom="))
    page.get_by_label("Grid").select_option("one")
    assert drawn(page, "loss", "!data[0].fill")[1]["xaxis"]["range"] == [0, 4999]
    page.get_by_label("Grid").select_option("seeds")
    page.reload()
    (_, mean), layout = drawn(page, "loss", "data.length === 2")
    first, last = mean["x"][0], mean["x"][-1]
    assert first <= layout["xaxis"]["range"][0] < layout["xaxis"]["range"][1] <= last < first + 400
    np.testing.assert_allclose(mean["y"], losses.mean(0)[first : last + 1], rtol=1e-12)
    assert len(set(page.locator(".ytick").all_text_contents())) >= 3
    page.get_by_text("Reset zoom").click()
    expect(page).not_to_have_url(re.compile("zoom="))


def test_a_zoom_stays_with_its_grid_if_another_is_chosen_before_it_is_drawn(page, open_store):
    history = [{"loss": 1 / (1 + entry)} for entry in range(50)]
    runs = [add_run(open_store.dora, {"twin": seed}, history, grid="twins") for seed in (0, 1)]
    open_store.dora.store.add_to_grid("twin", [runs[0].sig])
    page.goto(f"{open_store.address}#view=curves&grid=twins&over=twin&raw=1")
    drawn(page, "loss", "data[0].fill")
    page.get_by_label("Grid").evaluate(
        """(grids) => document.querySelector(".chart").once("plotly_relayout", async () => {
            await null;  // until the page's own listener has run
            grids.value = "twin";
            grids.dispatchEvent(new Event("change", { bubbles: true }));
        })"""
    )
    box = page.locator(".nsewdrag").first.bounding_box()
    x, y = box["x"] + box["width"] / 5, box["y"] + box["height"] / 2
    drag(page, (x, y), (x + 40, y + 40))
    assert drawn(page, "loss", "!data[0].fill")[1]["xaxis"]["autorange"]


def test_a_file_averages_the_long_curves_that_it_has_room_for_and_holds_media(page, dora, monkeypatch):
    monkeypatch.setattr(offline, "MOST_POINTS", 2500)
    for seed in (0, 1):
        history = [{"loss": 8 * seed * (entry == 500), "other": 0} for entry in range(1001)]
        xp = add_run(dora, {"seed": seed}, [*history, {"other": 0, "said": Text("hello")}])
    page.goto(write_report(dora.dir / "report.html", dora).as_uri() + "#view=curves&over=seed")
    assert max(drawn(page, "loss")[0][1]["y"]) == 4
    expect(page.locator(".card", has_text="other")).to_contain_text("too long to average in this file")
    page.get_by_text(xp.sig).click()
    expect(page.locator(".media")).to_have_text("hello")


def test_a_kept_range_stays_on_its_values(page, address, store):
    page.goto(f"{address}#view=mattered&grid=rates&target=loss")
    tick = page.locator(".axis").first.get_by_text("0.1", exact=True).bounding_box()
    x, y = page.locator(".handle").first.bounding_box()["x"] + 14, tick["y"] + tick["height"] / 2
    drag(page, (x, y - 14), (x, y - 4))  # Over the lines just above the tick.
    kept = page.locator(".leaders .wide")
    expect(kept).to_have_text([re.compile("lr=0.1 ")] * 2)
    page.get_by_label("Metric").select_option("valid.accuracy")
    page.get_by_label("Filter").fill("lr>0.05")
    expect(page.locator(".parallel .line")).to_have_count(4)
    expect(kept).to_have_text([re.compile("lr=0.1 ")] * 2)

    text = texts_in(saved(page, "rates-settings-against-valid.accuracy.svg"))
    assert all(part in text for part in ("Settings against valid.accuracy", "In colour: lr 0.1", "best, 0.994", "seed"))
    assert PIL.Image.open(saved(page, "rates-settings-against-valid.accuracy.png")).width > 3000


def test_a_saved_figure_stands_by_itself_on_white(page, address, store):
    page.goto(f"{address}#view=curves&grid=rates&metric=loss&theme=dark")
    drawn(page, "loss")
    parts = texts_in(saved(page, "rates-loss-by-epoch.svg")).split(" | ")
    assert {"loss", "epoch"} <= set(parts) and any(store.best in part and "lr=0.5" in part for part in parts)
    page.goto(f"{address}#view=landscapes&run={store.best}&landscape=random&show=accuracy&theme=dark")
    svg = saved(page, f"{store.best}-random-accuracy.svg")
    assert all(part in texts_in(svg) for part in (store.best, "accuracy", "PC 1", "16 of 49 points"))
    assert "colorbar" in svg.read_text() and "fill: rgb(255, 255, 255)" in svg.read_text()


def test_trajectories_of_different_lengths_both_show_and_play(page, open_store):
    runs = {epochs: add_run(open_store.dora, {"epochs": epochs}) for epochs in (4, 8)}
    for epochs, xp in runs.items():
        add_surface(xp.folder / "landscapes", f"trajectory-epoch-0-{epochs}", epochs=range(epochs + 1))
    page.goto(f"{open_store.address}#view=landscapes&landscape=trajectory-epoch-0-4")
    expect(page.locator(".panel")).to_have_count(2)
    for at in (8, 2):
        page.get_by_label("Position on the path").fill(str(at))
        for epochs in runs:
            drawn(page, f"trajectory-epoch-0-{epochs}", f"data[2].x.length === {min(at, epochs) + 1}")
    expect(page.get_by_text("is not saved")).to_have_count(0)


def test_a_search_shows_its_best_so_far_and_what_was_pruned(page, open_store):
    dora = open_store.dora
    records = SearchRecords.of(dora.store, "id")
    records.describe(name="tune", metric="loss", maximize=False, budget=9)
    for number, (state, loss) in enumerate([("done", 3), ("pruned", 1), ("done", 2), ("done", 4)]):
        records.add_trial(number, add_run(dora, {"lr": number}, [{"loss": loss}], state=state, grid="tune").sig, {})
    page.goto(f"{open_store.address}#grid=tune")
    expect(page.locator(".tallies")).to_have_text("3 done1 pruned")
    page.get_by_role("link", name="Searches").click()
    for axis in ("trial", "seconds"):
        (best, done, pruned), _ = drawn(page, f"loss by {axis}")
        assert (best["y"], done["y"], pruned["name"], pruned["y"]) == ([3, 3, 2, 2], [3, 2, 4], "pruned", [1])
    expect(page.locator("main")).to_contain_text("4 of 9 trials")
