"""Metrics that a scenario adds: a function of each reply, or one that the target returns."""

import math
from collections.abc import Callable
from numbers import Real
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from seatrial.errors import InputError, TrialError, located
from seatrial.metrics.copying import GAUGES
from seatrial.model.run import DIMENSIONS, RETURNED, CustomMetric
from seatrial.model.trial import OF_A_TRIAL, Reply
from seatrial.settings.build import build, build_short, named, one_of
from seatrial.settings.locations import locate
from seatrial.usercode.functions import Function
from seatrial.usercode.project import Project, plugin
from seatrial.util.digest import digest
from seatrial.util.wording import quote

RENAME = "Give one a `name`, as in `python: {use: FILE:FUNCTION, name: NAME}`."


class _Settings(Struct):
    use: Any
    dimension: str = "accuracy"
    lower_is_better: bool = False
    scale: Literal["share", "amount"] = "share"
    tested: bool = True
    name: str | None = None


class _Returned(Struct):
    """How to read a metric that the target returns."""

    lower_is_better: bool
    dimension: str = "efficiency"
    scale: Literal["share", "amount"] = "amount"
    tested: bool = True


class Gauge(NamedTuple):
    """One number for each reply, and how to read that as a metric."""

    name: str
    function: Function | None  # None if the target returns it
    metric: CustomMetric

    async def read(
        self, reply: Reply, offered: Callable[[list[str]], dict[str, Any]]
    ) -> float | None:
        """Return its value, or None where the metric does not apply to this reply."""
        if self.function:
            arguments = offered(self.function.wants)
            value = await self.function.on_reply(f"metric {self.name}", reply.text, arguments)
        else:
            value = (reply.metrics or {}).get(self.name)
            if self.metric.scale == "amount":
                return value
        if value is None:
            return None
        top = 1 if self.metric.scale == "share" else math.nextafter(math.inf, 0)
        if not isinstance(value, Real) or not 0 <= float(value) <= top:
            wanted = "a number from 0 to 1" if top == 1 else "a number from 0 upwards"
            raise TrialError(f"metric {self.name} returned {quote(value)}, not {wanted} or None.")
        return float(value)


def create_gauge(written: Any, project: Project) -> Gauge:
    """Make a metric from `name`, `{name: argument}` or, in code, a function."""
    name, argument = ("python", written) if callable(written) else named(written, "metric")
    if name == "python":
        settings = build_short(_Settings, argument, "`python`")
    elif name in GAUGES:
        settings = _Settings(**GAUGES[name])
    elif isinstance(argument, dict) and "lower_is_better" in argument:
        own = build(_Returned, argument, f"`{name}`")
        dimension = one_of(own.dimension, DIMENSIONS, "`dimension`")
        metric = CustomMetric(dimension, own.lower_is_better, own.scale, RETURNED, own.tested)
        return Gauge(name, None, metric)
    else:  # a plugin's function states its own settings, as attributes
        use = plugin("metric", name, ["python", *GAUGES])
        stated = {
            key: getattr(use, key)
            for key in _Settings.__struct_fields__
            if hasattr(use, key) and key != "name"
        }
        settings = build(_Settings, stated | {"use": use}, f"`{name}`")
    function = project.function(settings.use, OF_A_TRIAL)
    dimension = one_of(settings.dimension, DIMENSIONS, "`dimension`")
    fingerprint = "1" if name in GAUGES else digest(function.fingerprint, 8)
    metric = CustomMetric(
        dimension, settings.lower_is_better, settings.scale, fingerprint, settings.tested
    )
    if name == "python":
        name = settings.name or function.name.strip("<>")
    return Gauge(name, function, metric)


def create_gauges(written: list[Any], project: Project) -> list[Gauge]:
    """Make a scenario's metrics. Two that share a name would be taken for one, and are refused."""
    gauges: dict[str, Gauge] = {}
    for index, each in enumerate(written):
        with located(locate(written, index)):
            gauge = create_gauge(each, project)
            first = gauges.setdefault(gauge.name, gauge)
            calls = [each.function and each.function.call for each in (first, gauge)]
            if calls[0] != calls[1] or first.metric != gauge.metric:
                raise InputError(f"two metrics are called `{gauge.name}`. {RENAME}")
    return list(gauges.values())
