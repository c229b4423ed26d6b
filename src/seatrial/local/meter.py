"""What a batch takes in time, memory and energy."""

import ctypes
import gc
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from seatrial.model.trial import Footprint, Reply

POWERCAP = Path("/sys/class/powercap")


class _Counter(NamedTuple):
    joules: Callable[[], float]
    wraps_at: float = float("inf")


class Meter:
    def __init__(self, network: Any, watts: float | None) -> None:
        import psutil

        self._process, self._device, self._watts = psutil.Process(), network.device, watts
        self._runs_on = f"{network.device.type}, {str(network.dtype).removeprefix('torch.')}"
        self._parameters = sum(each.numel() for each in network.parameters())
        self._counters, self._source = _counters(network.device)
        if not self._counters and watts:
            self._source = f"estimated from {watts:g} W"
        self._peak = 0
        network.register_forward_hook(self._note_memory)  # while its outputs are still alive

    def start(self) -> None:
        self._started = time.perf_counter()
        self._readings = [counter.joules() for counter in self._counters]

    def share_out(self, replies: list[Reply]) -> None:
        """Equally, as HELM does with a batch's time."""
        seconds = time.perf_counter() - self._started
        spent = zip(self._counters, self._readings, strict=True)
        joules = sum((each.joules() - before) % each.wraps_at for each, before in spent)
        joules = joules if self._counters else seconds * (self._watts or 0)
        for reply in replies:
            reply.latency = seconds / len(replies)
            energy = joules / len(replies) if self._source else None
            reply.footprint = Footprint(
                self._runs_on, self._parameters, self._peak, energy, self._source
            )

    def _note_memory(self, *_: object) -> None:
        import torch

        if self._device.type == "cuda":
            used = torch.cuda.max_memory_allocated(self._device)
            torch.cuda.reset_peak_memory_stats(self._device)
        elif self._device.type == "mps":
            used = torch.mps.driver_allocated_memory()
        else:
            used = self._process.memory_info().rss
        self._peak = max(self._peak, used)


def _counters(device: Any) -> tuple[list[_Counter], str | None]:
    """On a GPU, the processor's energy alone would be far too low, so it is never given."""
    gpu, processors = _nvml(device), _rapl()
    if device.type != "cpu" and not gpu:
        return [], None
    names = ["NVML"] * bool(gpu) + ["RAPL"] * bool(processors)
    return gpu + processors, " and ".join(names) or None


def _rapl() -> list[_Counter]:
    def joules(file: Path) -> float:
        return int(file.read_text()) / 1e6

    try:
        zones = [
            zone
            for zone in POWERCAP.glob("intel-rapl:*")
            # Cores are part of their package, and the whole platform holds both.
            if (zone / "name").read_text().startswith(("package", "dram"))
        ]
        counters = [
            _Counter(partial(joules, zone / "energy_uj"), joules(zone / "max_energy_range_uj"))
            for zone in zones
        ]
        return counters if all(counter.joules() for counter in counters) else []
    except (OSError, ValueError):  # on most systems only root may read them
        return []


def _nvml(device: Any) -> list[_Counter]:
    if device.type != "cuda":
        return []
    with suppress(Exception):  # no library, no driver, or a card with no counter
        import pynvml
        import torch

        pynvml.nvmlInit()
        uuid = torch.cuda.get_device_properties(device).uuid
        handle = pynvml.nvmlDeviceGetHandleByUUID(f"GPU-{uuid}")
        counter = _Counter(lambda: pynvml.nvmlDeviceGetTotalEnergyConsumption(handle) / 1000)
        return [counter] if counter.joules() else []
    return []


def give_back_memory() -> None:
    """Or else one model's peak would count towards the next one's."""
    import torch

    gc.collect()
    if torch.cuda.is_available():
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    if torch.backends.mps.is_available():
        torch.mps.empty_cache()
    if sys.platform == "linux":
        with suppress(AttributeError):  # only glibc has it, and only glibc needs it
            ctypes.CDLL(None).malloc_trim(0)
