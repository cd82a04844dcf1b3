import os
import signal
import sys

import pytest
from hypothesis import HealthCheck, settings

# Set before any library is imported, and inherited by every process that a test starts.
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    AWS_ENDPOINT_URL="http://127.0.0.1:9",
    HF_HUB_DISABLE_TELEMETRY="1",
    NO_COLOR="1",
    OMP_WAIT_POLICY="PASSIVE",  # Threads that spin would take the cores from other tests.
    ORT_DISABLE_TELEMETRY="1",
    TRIGPOINT_BACKEND="local",
)

# A shell has its background jobs ignore SIGINT, which the commands that tests interrupt would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=HealthCheck,
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that lacks a real component")


def pytest_itemcollected(item):
    if {"browser", "firefox"} & set(item.fixturenames):
        item.add_marker("slow")


def pytest_make_parametrize_id(val, argname):
    """Bytes make unreadable names, and an archive's hold the time, on which the workers would disagree."""
    return argname if isinstance(val, bytes) else None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips") and not item.get_closest_marker("gpu"):
        report.outcome = "failed"
    return report


@pytest.fixture(autouse=True)
def import_path(monkeypatch):
    """Loading a project changes the import path, of child processes too."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("PYTHONPATH", os.environ.get("PYTHONPATH", ""))


@pytest.fixture
def project(tmp_path):
    from tests.project import Project

    made = Project(tmp_path / "my lab's 100% é")
    yield made
    made.close()
