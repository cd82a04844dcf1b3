"""The shortcut for Hydra configs against Hydra's own composition, and against dora-search."""

import json
from dataclasses import dataclass, field
from enum import Enum
from functools import partial
from pathlib import Path

import pytest
from hydra.core.config_store import ConfigStore
from hypothesis import example, given, settings
from hypothesis import strategies as st

from trigpoint import TrigpointError, hydra_main
from trigpoint.runs.mains.hydra import _last_of_each

CONFIG = """
defaults: [{model: small}, _self_]
seed: 0
name: run-${seed}
alias: ${optim}
twice: ${name}
sizes: [1, '${seed}']
link: ${sizes}
empty: {}
note: null
optim: {lr: 0.1, warmup: {steps: 100, width: '${model.dim}'}}
"""


class Kind(Enum):
    plain = 1
    fancy = 2


@dataclass
class Optim:
    lr: float = 0.1
    kind: Kind = Kind.plain


@dataclass
class Typed:
    seed: int = 0
    name: str = "run-${seed}"
    note: Path | None = None
    sizes: list[int] = field(default_factory=lambda: [1, 2])
    optim: Optim = field(default_factory=Optim)
    empty: dict[str, int] = field(default_factory=dict)


ConfigStore.instance().store("typed", Typed)


def train(cfg):
    pass


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("conf")
    files = {
        "config.yaml": CONFIG,
        "model/small.yaml": "dim: 8",
        "model/big.yaml": "dim: 64\nheads: 4",
        "extra/aug.yaml": "p: 0.5\nq: ${seed}",
        "extra/global.yaml": "# @package _global_\nfresh: 1",
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.fixture(scope="module", params=["config", "typed"])
def main(request, folder):
    return hydra_main(request.param, str(folder), version_base="1.3")(train)


KEYS = ["seed", "name", "note", "sizes", "optim.lr"] * 4 + [
    *("twice", "link", "sizes.0", "alias.lr", "optim.kind", "optim.warmup.steps", "model.dim", "model.heads"),
    *(
        "+new",
        "+optim.eps",
        "+empty.a",
        "+deep.a",
        "+deep.b",
        "++seed",
        "++new",
        "+note",
        "extra.p",
        "+extra.r",
        "optim",
    ),
]
VALUES = ["0", "1", "2", "3", "1.0", "0.1", "nan", "true", "null", "fancy", "'3'", "[1,0]", "[]", "{lr:2}", "${seed}"]
WHOLE = ["model=big", "model=small", "+extra=aug", "+extra=global", "hydra.verbose=true", "~note=null"]
ARGV = st.lists(
    st.builds("{}={}".format, st.sampled_from(KEYS), st.sampled_from(VALUES)) | st.sampled_from(WHOLE), max_size=4
)


def outcome(compute):
    try:
        return json.dumps(compute())
    except Exception:
        return "refused"


@pytest.mark.slow
@settings(max_examples=40)
@given(argv=ARGV)
@example(argv=["+extra=aug", "+extra.r=1", "+extra.s.t=2"])
@example(argv=["note=${optim}", "+optim.eps=1", "+optim.x.y=2"])
def test_the_shortcut_agrees_with_hydra(main, argv):
    argv, composer = _last_of_each(argv), main._composer
    assert outcome(lambda: composer.describe(argv)) == outcome(lambda: composer.by_hydra(argv))


@pytest.fixture(scope="module")
def both(folder):
    from dora.hydra import HydraMain

    assert HydraMain.__module__ == "dora.hydra"

    def theirs(cfg):
        pass

    return HydraMain(theirs, "config", str(folder), version_base="1.3"), hydra_main(
        "config", str(folder), version_base="1.3"
    )(train)


@pytest.mark.slow
@settings(max_examples=15)
@given(argv=ARGV.filter(lambda argv: "nan" not in str(argv)))  # Dora leaves NaN out of names.
def test_signatures_and_names_are_those_of_dora_search(both, argv):
    from dora.hydra import _compare_config

    _compare_config.__defaults__[0].clear()  # Dora's own fault: a refusal spoils its later signatures.

    def identity(main):
        xp = main.get_xp(argv)
        return xp.sig, main.get_name(xp)

    theirs, ours = (outcome(partial(identity, main)) for main in both)
    assert ours == theirs or theirs == "refused"  # Dora cannot list a run that lacks a key of the base.


def test_plain_values_are_planned_without_composing_again(main, monkeypatch):
    main.get_xp([])
    monkeypatch.setattr("trigpoint.runs.mains.composition.compose", None)
    xp = main.get_xp(["seed=7", "optim.lr=2.5", "sizes=[4]", "+empty.a=1"])
    assert (xp.config["name"], xp.config["optim"]["lr"], xp.config["empty"]) == ("run-7", 2.5, {"a": 1})


def test_a_mandatory_value_can_be_given(tmp_path):
    (tmp_path / "config.yaml").write_text("data: ???")
    main = hydra_main("config", str(tmp_path), version_base="1.3")(train)
    assert main.get_xp(["data=x"]).cfg.data == "x"
    with pytest.raises(TrigpointError, match="data"):
        main.get_xp([])


@pytest.mark.parametrize("text", ["\ufeffname: é\r\nlr: 1\r\n", "\n\n# title\n---\nname: 'é'   \n\nlr:   1"])
def test_a_config_as_editors_save_it(tmp_path, text):
    (tmp_path / "config.yaml").write_bytes(text.encode())
    assert hydra_main("config", str(tmp_path), version_base="1.3")(train).get_xp([]).config == {"name": "é", "lr": 1}


@pytest.mark.parametrize("content", [b"a:\n\tb: 1", b"a: 1\na: 2", b"name: \xe9"])
def test_a_bad_config_is_refused_by_name(tmp_path, content):
    (tmp_path / "config.yaml").write_bytes(content)
    with pytest.raises(TrigpointError, match="config cannot be read"):
        hydra_main("config", str(tmp_path), version_base="1.3")(train)


ALIASES = "a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30))


@pytest.mark.parametrize(
    ("text", "limit"),
    [(ALIASES, "100,000 items"), ("a: " + "[" * 5000 + "]" * 5000, "32 deep"), ("a: " + "x" * 2**22, "4 MiB")],
    ids=["aliases", "nesting", "size"],
)
def test_a_config_past_a_limit_is_refused_only_when_a_run_uses_it(tmp_path, text, limit):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/huge.yaml").write_text(text)
    (tmp_path / "config.yaml").write_text("a: &shared [1, 2]\nb: *shared")
    main = hydra_main("config", str(tmp_path), version_base="1.3")(train)
    assert main.get_xp([]).config == {"a": [1, 2], "b": [1, 2]}
    with pytest.raises(TrigpointError, match=f"huge.yaml .* {limit}, the limit"):
        main.get_xp(["+model=huge"])


def test_hydras_own_values_reach_the_job_and_not_the_signature(project):
    project.write("lab/config.yaml", "lr: 0.1\ndata: ${hydra:runtime.cwd}/data\nfolders: ['${data}']")
    project.write(
        "lab/train.py",
        """
        from trigpoint import get_xp, hydra_main

        @hydra_main("config", ".", version_base="1.3")
        def main(cfg):
            get_xp().link.push_metrics({"data": cfg.data, "folder": get_xp().cfg.folders[0]})
        """,
    )
    project("launch", "lr=0.5")
    run = project.runs()["3b45fed1"]
    assert (run["stale"], run["config"]["data"]) == (False, "${hydra:runtime.cwd}/data")
    assert run["metrics"] == {"data": f"{project.root}/data", "folder": f"{project.root}/data"}
