"""Projects written for Dora, which import only `dora`. The real dora-search is installed beside trigpoint."""

import json
import subprocess
import sys

import pytest

from tests.helpers import wait_for
from tests.project import Project
from tests.slurm import jobs_of, on_cluster

FILES = {
    "lab/conf/config.yaml": """
        defaults: [_self_, {model: small}]
        lr: 0.1
        epochs: 2
        crash: false
        child: false
        workers: 1
        dora: {dir: unused, exclude: [workers, child]}
        slurm: {gpus: 1, mem_per_gpu: null, cpus_per_gpu: 1, partition: learnlab, comment: null}
        """,
    "lab/conf/model/small.yaml": "dim: 8",
    "lab/conf/model/big.yaml": "dim: 64",
    "lab/train.py": """
        import json, logging, os, subprocess, sys
        import dora
        from dora import distrib, get_xp, git_save, hydra_main
        from dora.log import LogProgress, bold
        from dora.utils import try_load, write_and_rename

        logger = logging.getLogger(__name__)

        @hydra_main(config_path="conf", config_name="config", version_base="1.1")
        def main(cfg):
            xp = get_xp()
            with open(git_save.to_absolute_path("starts"), "a") as starts:
                print(json.dumps({"sig": xp.sig}), file=starts)
            distrib.init()
            if cfg.crash:
                raise RuntimeError("diverged")
            xp.link.load()
            progress = LogProgress(logger, range(4), updates=2, name="Train")
            for step in progress:
                progress.update(loss=step)
            for epoch in range(len(xp.link.history), cfg.epochs):
                xp.link.push_metrics({"train": {"loss": cfg.lr / (epoch + 1)}, "dim": xp.cfg.model.dim})
            with write_and_rename("checkpoint.json", "w") as file:
                json.dump(bold("saved"), file)
            assert try_load(xp.folder / "checkpoint.json", json.load, "r") and dora.distrib.world_size() == 1
            if cfg.child:
                subprocess.run([sys.executable, "-c", "import dora.xp; print('child has', dora.xp.XP.__module__)"])

        main.dora.dir = "outputs"
        main.dora.shared = os.environ.get("SHARED")
        main._base_cfg.slurm.comment = "from the project"
        """,
    "lab/grids/_explorers.py": """
        import treetable as tt
        from dora import Explorer

        class Losses(Explorer):
            def get_grid_meta(self):
                return super().get_grid_meta()[:4]

            def get_grid_metrics(self):
                return [tt.group("train", [tt.leaf("epoch"), tt.leaf("loss", ".3f"), tt.leaf("dim")])]

            def process_sheep(self, sheep, history):
                assert sheep.log is None or sheep.log.name
                latest = history[-1]["train"] if history else {}
                return {"train": {"epoch": len(history), "dim": sheep.xp.cfg.model.dim, **latest}}
        """,
    "lab/grids/sweep.py": """
        from ._explorers import Losses

        @Losses
        def explorer(launcher):
            launcher.bind_({"workers": 2})
            with launcher.job_array():
                launcher(lr=0.5)
                launcher(model="big", epochs=3)
        """,
}


def dora_project(project):
    for name, text in FILES.items():
        project.write(name, text)
    project.env["PYTHONWARNINGS"] = "ignore"
    return project


def dora(project, *args, **options):
    command = [sys.executable, "-m", "dora", *args]
    return subprocess.run(command, cwd=project.root, env=project.env, capture_output=True, text=True, **options)


@pytest.fixture
def lab(project):
    return dora_project(project)


@pytest.mark.slow
def test_a_grid_with_its_own_columns(lab):
    table = lab("grid", "sweep").stdout
    assert [line.split()[-3:] for line in table.splitlines()[2:]] == [["2", "0.250", "8"], ["3", "0.033", "64"]]
    assert lab("grid", "sweep", "-L").stdout.split()[-3:] == ["2", "0.050", "64"]
    sig = next(sig for sig, run in lab.runs().items() if run["config"]["lr"] == 0.5)
    assert "Train | 2/4 |" in (lab.folder(sig) / "train.log").read_text()
    assert (lab.folder(sig) / ".hydra/config.yaml").exists()


def test_child_processes_get_trigpoint_too(lab):
    assert "child has trigpoint.runs.xp" in lab("launch", "child=true").stdout


def test_hydras_own_flags_make_no_run(lab):
    assert "lr: 7" in lab("run", "--", "lr=7", "--cfg", "job").stdout
    assert lab.runs() == {}


@pytest.mark.slow
def test_a_notebook_runs_a_grid_and_reads_it_back(lab):
    notebook = """
        from trigpoint.compat import replace_dora
        replace_dora()
        from dora import conf, grid
        from lab.grids.sweep import explorer
        from lab.train import main

        assert main.get_slurm_config().comment == "from the project"
        sheeps = grid.run_grid(main, explorer, "notebook", conf.SubmitRules(), args=grid.RunGridArgs(silent=True))
        assert [sheep.state() for sheep in sheeps] == ["COMPLETED"] * 2
        assert sheeps[0].log.stat() and sheeps[0].job.job_id
        assert main.get_names([sheep.xp for sheep in sheeps]) == (["lr=0.5", "model=big epochs=3"], "")
        for link in (main.dora.dir / "grids" / "notebook").iterdir():
            xp = main.get_xp_from_sig(link)
            with xp.enter():
                xp.link.load()
            assert link.is_symlink() and xp.history.exists() and len(xp.link.history) == xp.cfg.epochs
        """
    lab.write("notebook.py", notebook)
    done = subprocess.run([sys.executable, "notebook.py"], cwd=lab.root, env=lab.env, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_a_shared_signature_is_found_from_another_store(lab, tmp_path):
    colleague = dora_project(Project(tmp_path / "colleague"))
    lab.env["SHARED"] = colleague.env["SHARED"] = str(tmp_path / "shared")
    lab("grid", "sweep", "0", "--init", "--dry_run")
    [sig] = lab.runs()
    assert colleague.info(sig)["config"]["lr"] == 0.5


@pytest.fixture
def plain_lab(tmp_path):
    """dora-search's batch scripts cannot take the awkward folder name that other tests use."""
    yield from on_cluster(dora_project(Project(tmp_path / "lab")))


@pytest.mark.slow
def test_a_store_that_dora_search_wrote_opens_whole(plain_lab):
    lab = plain_lab
    lab.write(
        "lab/grids/old.py",
        """
        from lab.grids.sweep import Losses, explorer as sweep

        @Losses
        def explorer(launcher):
            sweep(launcher)
            launcher(crash=True)
            launcher.slurm(partition="parked")(lr=9)
        """,
    )
    assert dora(lab, "grid", "old", "--no_monitoring").returncode == 0
    assert dora(lab, "run", "lr=0.3").returncode == 0
    wait_for(lambda: len(jobs_of(lab)) == 1)
    for pickle in lab.root.glob("outputs/**/*.pkl"):
        pickle.write_bytes(b"not a pickle")

    def by_state():
        return sorted((run["state"], run["assumed"], run["config"]["lr"]) for run in lab.runs().values())

    expected = [
        ("done", False, 0.1),
        ("done", False, 0.5),
        ("done", True, 0.3),
        ("failed", False, 0.1),
        ("queued", False, 9),
    ]
    assert by_state() == expected
    for newer in lab.root.glob("outputs/xps/*/job.json"):  # Releases before 0.1.13 wrote none.
        newer.unlink()
    assert by_state() == expected

    assert "0.250" in lab("grid", "old", "--no_monitoring", code=1).stdout
    assert len(lab("ls", "--grid", "old", "-q").stdout.split()) == len(lab.starts()) == 4
    lab("grid", "old", "-C")
    assert jobs_of(lab) == []

    lab("run", "lr=0.3")
    [resumed] = [sig for sig, run in lab.runs().items() if run["config"]["lr"] == 0.3]
    assert len(json.loads((lab.folder(resumed) / "history.json").read_text())) == 2


@pytest.mark.slow
def test_export_strings_travel_both_ways(lab, tmp_path):
    lab("grid", "sweep", "--init", "--dry_run")
    theirs, ours = (dora_project(Project(tmp_path / name)) for name in ("theirs", "ours"))
    sigs = sorted(lab.runs())
    assert dora(theirs, "import", input=lab("export", *sigs).stdout).returncode == 0
    ours("import", input=dora(theirs, "export", *sigs).stdout.replace("\n", "\r\n"))
    assert sorted(ours.runs()) == sigs
    assert "not a whole string" in ours("import", input=lab("export", *sigs).stdout[:30], code=1).stderr
