"""Measures what a batch takes in time, memory and energy."""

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
    """A hardware energy counter, and the reading at which it starts again from zero."""

    joules: Callable[[], float]
    wraps_at: float = float("inf")


class Meter:
    """Measures one model's batches. With no energy counter, it estimates from `watts`, if given."""

    def __init__(self, network: Any, watts: float | None) -> None:
        import psutil

        self._process = psutil.Process()
        self._device = network.device
        self._watts = watts
        self._runs_on = f"{network.device.type}, {str(network.dtype).removeprefix('torch.')}"
        self._parameters = sum(each.numel() for each in network.parameters())
        self._counters, self._source = _counters(network.device)
        if not self._counters and watts:
            self._source = f"estimated from {watts:g} W"
        self._peak = 0
        network.register_forward_hook(self._note_memory)  # while its outputs are still alive

    def start(self) -> None:
        """Note the clock and the counters, just before a batch."""
        self._started = time.perf_counter()
        self._readings = [counter.joules() for counter in self._counters]

    def share_out(self, replies: list[Reply]) -> None:
        """Divide the time and energy since `start` equally among replies, as HELM does time."""
        seconds = time.perf_counter() - self._started
        if self._counters:
            spent = zip(self._counters, self._readings, strict=True)
            joules = sum((each.joules() - before) % each.wraps_at for each, before in spent)
        else:
            joules = seconds * (self._watts or 0)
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
    """Return the energy counters for a device, and the name of their source.

    On a GPU, the processor's energy alone would be far too low, so it is never given.
    """
    found = {"NVML": _nvml(device), "RAPL": _rapl()}
    if device.type != "cpu" and not found["NVML"]:
        return [], None
    source = " and ".join(name for name, counters in found.items() if counters)
    return found["NVML"] + found["RAPL"], source or None


def _rapl() -> list[_Counter]:
    """Return the counters of the processors and their memory, or none if any is unreadable."""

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
    """Return an NVIDIA card's counter, if it has one that can be read."""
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
    """Release unused memory, so that one model's peak does not count towards the next one's."""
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
