"""The job stays the same job: each script sends the same requests from SDK 2.x as its migrated form does from v3."""

import json
import re
import shutil
import urllib.request
from pathlib import Path

import pytest

from tests.migrate.sdks import needs_sdks, run_in
from trigpoint.migrate import migrate_file

HERE = Path(__file__).parent
NAMES = sorted(script.stem for script in (HERE / "scripts").glob("*.py"))

# What differs by design. Run time, input modes, hyperparameters, paths, images and security settings are all compared.
IGNORED = {
    "TrainingJobName",
    "sagemaker_job_name",
    "sagemaker_estimator_class_name",
    "sagemaker_estimator_module",
    "DebugHookConfig",
    "ProfilerConfig",
    "EnableSageMakerMetricsTimeSeries",
}
DEFAULTS = [
    ("CompressionType", "GZIP"),
    ("LocalPath", "/opt/ml/checkpoints"),
    ("AppManaged", False),
    ("EnableNetworkIsolation", False),
    ("EnableInterContainerTrafficEncryption", False),
    ("EnableManagedSpotTraining", False),
]
CODE_CHANNELS = ("code", "sm_drivers")
GENERATED_NAME = re.compile(r"[A-Za-z0-9-]*?-(\d{4}(-\d\d){5}-\d{3}|\d{14}|\d{6}-\d{4})(-\d{4}(-\d\d){5}-\d{3})*")

# The first test waits for every script to run twice.
pytestmark = [needs_sdks, pytest.mark.slow, pytest.mark.timeout(900)]


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    from moto.server import ThreadedMotoServer

    folder = tmp_path_factory.mktemp("requests")
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    url = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    results = {}
    try:
        for version in (2, 3):
            copy = shutil.copytree(HERE / "scripts", folder / f"v{version}")
            scripts = [copy / f"{name}.py" for name in NAMES]
            for script in scripts:
                if version == 3 or script.stem.startswith("v1_"):
                    migration = migrate_file(script, f"v{version}").write()
                    results[version, script.stem, "errors"] = [f for f in migration.findings if f.severity == "error"]
            run_in(version, folder, HERE / "record.py", url, folder / "result.json", *scripts)
            results[version] = json.loads((folder / "result.json").read_text())
    finally:
        # All of moto's servers in one process share their state, and other tests count on an account with no roles.
        urllib.request.urlopen(f"{url}/moto-api/reset", data=b"").close()
        server.stop()
    return results


def comparable(value, key=""):
    if isinstance(value, str):
        return GENERATED_NAME.sub("NAME", value)
    if isinstance(value, list):
        items = [comparable(item) for item in value]
        if key == "InputDataConfig":
            return sorted((item for item in items if item["ChannelName"] not in CODE_CHANNELS), key=str)
        return items
    if not isinstance(value, dict):
        return value
    if value.get("InputName") in ("code", "entrypoint"):
        return {"InputName": value["InputName"], "LocalPath": value["S3Input"]["LocalPath"].rstrip("/")}
    if value.get("ContainerEntrypoint") and key == "AlgorithmSpecification":
        value = value | {"ContainerEntrypoint": None, "ContainerArguments": None}
    items = {name.replace("HyperParameterTuningResource", "Resource"): item for name, item in value.items()}
    kept = {name: comparable(item, name) for name, item in sorted(items.items()) if not is_ignored(name, item)}
    return {name: item for name, item in kept.items() if item not in ([], {}, None)}


def is_ignored(name, value):
    return name in IGNORED or (name, value) in DEFAULTS


def without_toolkit(before, after):
    """Where v3's driver or tuner runs the script, v2's instructions to the image's toolkit are not compared."""
    if isinstance(before, list) and isinstance(after, list):
        for pair in zip(before, after, strict=False):
            without_toolkit(*pair)
    elif isinstance(before, dict) and isinstance(after, dict):
        if any(channel["ChannelName"] == "sm_drivers" for channel in after.get("InputDataConfig") or ()):
            for settings in (
                job.get("HyperParameters") or job.get("StaticHyperParameters") or {} for job in (before, after)
            ):
                for name in [name for name in settings if name.startswith("sagemaker_")]:
                    del settings[name]
        for key in before.keys() & after.keys():
            if key == "PipelineDefinition":
                before[key], after[key] = json.loads(before[key]), json.loads(after[key])
            without_toolkit(before[key], after[key])


@pytest.mark.parametrize("name", NAMES)
def test_sends_the_same_requests(recorded, name):
    assert recorded[3, name, "errors"] == []
    before, after = recorded[2][name], recorded[3][name]
    assert "error" not in before, before["error"]
    assert "error" not in after, after["error"]
    assert any(operation.startswith("Create") for operation, _ in before["requests"])
    without_toolkit(before, after)
    assert comparable(after) == comparable(before)
