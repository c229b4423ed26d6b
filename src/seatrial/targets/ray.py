"""Spreads a target's calls over a Ray cluster. Replies come back here to be scored and stored."""

import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Self

from seatrial.errors import InputError, MeasurementError
from seatrial.settings.environment import Environment
from seatrial.targets.apps.python import PythonTarget
from seatrial.targets.base import Options, Surroundings, Target
from seatrial.targets.batching import LARGEST_BATCH, ClusterCaller
from seatrial.targets.local import LocalTarget
from seatrial.usercode.project import Project
from seatrial.util.extras import require_extra
from seatrial.util.wording import shorten

_UNSENT = [".git", ".venv", "venv", ".seatrial", ".env", "node_modules"]

Spreadable = PythonTarget | LocalTarget


def require_spreadable(target: Target, *, has_tools: bool) -> None:
    if has_tools:
        raise InputError("--ray cannot share the state of `tools` with its workers. Leave it out.")
    require_extra("ray", "--ray")
    if not isinstance(target, Spreadable):
        raise InputError(f"--ray spreads functions and `hf:` models, not {target.name}. Use -j.")
    if target.options.requests_per_minute or target.options.tokens_per_minute:
        raise InputError("limits a minute cannot be kept across Ray's workers. Leave one out.")


class Cluster:
    """The address "local" starts one on this machine. Any other is sent the suite's folder."""

    def __init__(self, address: str, folder: Path) -> None:
        self._address, self._folder = address, folder
        self._callers: dict[Target, ClusterCaller] = {}
        self._home = tempfile.TemporaryDirectory()

    def __enter__(self) -> Self:
        settings: dict[str, Any] = {"include_dashboard": False, "_node_ip_address": "127.0.0.1"}
        if self._address != "local":
            settings = {"runtime_env": {"working_dir": str(self._folder), "excludes": _UNSENT}}
        with _variables(_quiet(self._address, Path(self._home.name))):
            import ray

            self._was_running = ray.is_initialized()
            try:
                if not self._was_running:
                    ray.init(self._address, logging_level=logging.ERROR, **settings)
            except (ConnectionError, RuntimeError, ValueError) as error:
                reason = shorten(str(error), 300)
                raise MeasurementError(f"cannot use Ray at {self._address}: {reason}") from None
        return self

    def __exit__(self, *_: object) -> None:
        import ray

        if not self._was_running:
            ray.shutdown()
        self._home.cleanup()

    def caller(self, target: Spreadable, workers: int | None) -> tuple[ClusterCaller, int]:
        """With a worker for each CPU, or a model's GPU, and how many calls keep them busy."""
        import ray

        resources, is_model = ray.cluster_resources(), isinstance(target, LocalTarget)
        wants_gpu = isinstance(target, LocalTarget) and target.options.device != "cpu"
        gpus = int(resources.get("GPU", 0)) * wants_gpu
        most = gpus or int(resources.get("CPU", 1))
        workers = max(min(workers or most, most), 1)
        if target not in self._callers:
            here = (self._folder, str(Path.home())) if self._address == "local" else None
            load = partial(_load, type(target), target.subject, target.options, here)
            caller = ClusterCaller(load, workers, on_gpus=bool(gpus), in_batches=is_model)
            self._callers = {target: caller}  # the last one's CPUs come free
        return self._callers[target], 2 * workers * LARGEST_BATCH


def _load(
    kind: type[Target], subject: Any, options: Options, here: tuple[Path, str] | None
) -> Target:
    folder = here[0] if here else Path.cwd()
    if here:
        os.environ["HOME"] = here[1]  # Ray was started with another
    return kind("", subject, options, Surroundings(Project(folder), Environment(folder)))


def _quiet(address: str, home: Path) -> dict[str, str]:
    """Left to itself, Ray reports usage, probes cloud metadata, and listens beyond loopback."""
    if address != "local":
        return {"RAY_USAGE_STATS_ENABLED": "0"}
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    return {
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "HOME": str(home),
        "USERPROFILE": str(home),
    }


@contextmanager
def _variables(values: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update(before)
