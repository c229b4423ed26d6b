"""On a real Ray, in network namespaces that have no way out."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ISOLATED = ["unshare", "-n", "sh", "-c", 'ip link set lo up && exec "$@"', "--"]
APP = """
import os, signal, time
from pathlib import Path

NOTES = Path({notes!r})
(NOTES / f"loaded-{{time.time_ns()}}").touch()

def answer(text, vars):
    time.sleep(0.01)
    (NOTES / f"worked-{{os.getpid()}}").touch()
    if text == "77" and (NOTES / "kill").exists():
        (NOTES / "kill").unlink()
        os.kill(os.getpid(), signal.SIGKILL)
    if text == "5":
        raise ValueError("five")
    return {{"output": "yes" if int(text) % 3 else vars["other"], "confidence": 0.5}}
"""


@pytest.fixture
def isolated():
    if not importlib.util.find_spec("ray"):
        pytest.skip("the ray extra is not installed")
    if (
        not shutil.which("unshare")
        or subprocess.run([*ISOLATED, "true"], capture_output=True).returncode
    ):
        pytest.skip("cannot make a network namespace here")
    return lambda *command: subprocess.run(
        [*ISOLATED, *command], capture_output=True, text=True, timeout=300
    )


def results(project):
    return [{k: v for k, v in trial.items() if k != "latency"} for trial in project.trials()]


@pytest.fixture
def local(project, numbered, tmp_path):
    project.write("app.py", APP.format(notes=str(tmp_path)))
    project.suite(numbered(400, other="no"), top={"gate": {"max_error_rate": 0.01}})
    project("run")
    for note in [*tmp_path.glob("loaded-*"), *tmp_path.glob("worked-*")]:
        note.unlink()
    return results(project)


def test_results_equal_a_local_runs_though_a_worker_is_killed(project, isolated, local, tmp_path):
    (tmp_path / "kill").touch()
    done = isolated(sys.executable, "-m", "seatrial", "run", "--ray", "seatrial.yaml", "-j", "2")
    assert done.returncode == 0, done.stderr
    assert results(project) == local
    assert not (tmp_path / "kill").exists()
    assert len(list(tmp_path.glob("worked-*"))) >= 2
    assert len(list(tmp_path.glob("loaded-*"))) <= 4  # the driver, two workers and one restart


def test_a_cluster_that_is_already_running(project, isolated, local, tmp_path, monkeypatch):
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    for name, value in {
        "HOME": tmp_path,
        "RAY_USAGE_STATS_ENABLED": 0,
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": 0,
    }.items():
        monkeypatch.setenv(name, str(value))
    host = """
import subprocess, sys, ray
started = ray.init("local", num_cpus=2, include_dashboard=False, _node_ip_address="127.0.0.1")
address = started.address_info["address"]
code = subprocess.call([sys.executable, "-m", "seatrial", "run", "--ray", address])
ray.shutdown()
sys.exit(code)
"""
    done = isolated(sys.executable, "-c", host)
    assert done.returncode == 0, done.stderr
    assert results(project) == local


def test_other_targets_are_refused(project, server, numbered):
    project.suite(numbered(1), server.target())
    assert "--ray" in project("run", "--ray", code=2).stderr


def test_a_local_model_gives_the_same_on_ray(project, isolated, transformers, monkeypatch):
    cases = [
        {"input": f"I give this film {n} stars out of 40.", "expected": "positive"}
        for n in range(40)
    ]
    project.suite(cases, "hf:distilbert-base-uncased-finetuned-sst-2-english")
    project("run")
    here = project.trials()
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    done = isolated(sys.executable, "-m", "seatrial", "run", "--ray", "--no-cache", "-j", "2")
    assert done.returncode == 0, done.stderr
    assert [t["confidence"] for t in project.trials()] == pytest.approx(
        [t["confidence"] for t in here], abs=1e-4
    )


ON_A_NODE = """
def answer_on_a_node(text, vars):
    shipped = sorted(path.name for path in Path(__file__).parent.iterdir())
    assert "seatrial.yaml" in shipped and not any(name.startswith(".env") for name in shipped)
    if os.environ.get("NODE") == "second":
        (NOTES / "second").touch()
        time.sleep(60)
    elif not (NOTES / "killed").exists():
        time.sleep(0.2)
    return answer(text, vars)
"""


def test_two_nodes_give_a_local_runs_results_though_one_is_killed(
    project, isolated, local, numbered, tmp_path
):
    project.write("app.py", project.read("app.py") + ON_A_NODE)
    project.write(".env.local", "KEY=dummy")
    gate = {"gate": {"max_error_rate": 0.01}}
    project.suite(numbered(400, other="no"), "python:app.py:answer_on_a_node", gate)
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    variables = {
        "HOME": str(tmp_path),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": "dummy-token-of-this-cluster",
        "RAY_health_check_period_ms": "500",
    }
    namespaces = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    command = [*namespaces, "bash", Path(__file__).with_name("two_nodes.sh"), tmp_path]
    done = subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, timeout=200
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert (tmp_path / "killed").exists()
    assert results(project) == local
