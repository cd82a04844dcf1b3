"""Lightning and Transformers with tiny models: a stop saves a checkpoint, and the retry goes on from that step."""

import json
import sys
from pathlib import Path

import pytest

# The first attempt has itself cancelled during step 6 of 12, and waits for the signal.
COMMON = """
import os, signal, time
from pathlib import Path
import torch
from trigpoint.runs.current import run_folder

def before_step(step):
    attempt = Path(os.environ["TRIGPOINT_ATTEMPT"])
    rank = torch.distributed.get_rank() if torch.distributed.is_initialized() else 0
    with open(run_folder() / f"steps{rank}", "a") as file:
        print(step, file=file)
    if step == 5 and attempt.name == "1" and rank == 0:
        arrived, handler = [], signal.getsignal(signal.SIGUSR2)
        for number in (signal.SIGUSR2, signal.SIGTERM):
            signal.signal(number, lambda *args: arrived.append(handler(*args)))
        (attempt / "cancel").touch()
        while not arrived:
            time.sleep(0.02)
"""
LIGHTNING = """
import lightning
from trigpoint.integrations.lightning import TrigpointLogger

class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(2, 1)

    def training_step(self, batch):
        before_step(self.global_step)
        self.log("loss", loss := self.layer(batch).square().mean())
        return loss

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)

def train(ranks):
    torch.manual_seed(0)
    options = dict(accelerator="cpu", devices=ranks, max_epochs=3, log_every_n_steps=1, enable_progress_bar=False)
    data = torch.utils.data.DataLoader(torch.ones(4 * ranks, 2))
    lightning.Trainer(logger=TrigpointLogger(), **options).fit(Model(), data)
"""
TRANSFORMERS = """
import transformers
from trigpoint.integrations.transformers import TrigpointCallback

class Steps(transformers.TrainerCallback):
    def on_step_begin(self, args, state, control, **kwargs):
        before_step(state.global_step)

def train(ranks):
    torch.manual_seed(0)
    config = transformers.GPT2Config(vocab_size=8, n_embd=4, n_layer=1, n_head=1, n_positions=4)
    model = transformers.GPT2LMHeadModel(config)
    args = transformers.TrainingArguments(
        "elsewhere", use_cpu=True, per_device_train_batch_size=1, logging_steps=1, learning_rate=0.05, disable_tqdm=True
    )
    data = [{"input_ids": [1, 2, 3], "labels": [1, 2, 3]}] * (4 * ranks)
    transformers.Trainer(model, args, train_dataset=data, callbacks=[Steps(), TrigpointCallback()]).train()
"""
AS_MAIN = """
import argparse, trigpoint
parser = argparse.ArgumentParser()
@trigpoint.argparse_main(parser, slurm=trigpoint.SlurmConfig(gpus=0))
def main():
    from lab.training import train
    train({ranks})
"""
TORCHRUN = (Path(sys.executable).with_name("torchrun"), "--nproc-per-node=2", "--master-addr=127.0.0.1")


@pytest.mark.slow
@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("library", [LIGHTNING, TRANSFORMERS], ids=["lightning", "transformers"])
def test_a_stop_saves_and_the_retry_resumes(project, library, ranks):
    """Lightning starts its second process itself, and Transformers gets it from torchrun."""
    if library is TRANSFORMERS and ranks == 2:
        from trigpoint.runs.distrib import free_port

        project.write("train.py", COMMON + library + "train(2)")
        command = ("sweep", "--json", "--retry", "--", *TORCHRUN, f"--master-port={free_port()}", "train.py")
    else:
        project.write("lab/training.py", COMMON + library)
        project.write("lab/train.py", AS_MAIN.format(ranks=ranks))
        project.grid("launcher()")
        command = ("grid", "g", "--json", "--retry")
    [run] = json.loads(project(*command).stdout)
    folder = project.folder(run["sig"])
    assert run["state"] == "cancelled", (folder / "attempts/1/rank0.log").read_text()
    [run] = json.loads(project(*command).stdout)
    assert run["state"] == "done"
    for rank in range(ranks):
        assert (folder / f"steps{rank}").read_text().split() == list(map(str, range(12)))
    losses = [entry["loss"] for entry in json.loads((folder / "history.json").read_text()) if "loss" in entry]
    assert len(losses) == 12
    assert losses[6] < losses[0]
    assert list((folder / "checkpoints").iterdir())
    assert not list(project.root.glob("elsewhere/*")) + list(project.root.glob("lightning_logs"))
