"""Functions that other packages offer through entry points."""

from collections.abc import Callable, Iterable
from typing import Any

from seatrial.errors import InputError
from seatrial.usercode.functions import blamed_on
from seatrial.util.wording import suggest


def plugin(noun: str, name: str, built_in: Iterable[str]) -> Callable[..., Any]:
    """Load the function that an installed package offers under this name.

    Call this only for a name that is not built in, since it searches the installed packages.
    """
    from importlib.metadata import entry_points

    offered = entry_points(group=f"seatrial.{noun}s")
    if name not in offered.names:
        raise InputError(f"unknown {noun} `{name}`. {suggest(name, [*built_in, *offered.names])}")
    with blamed_on(f"the plugin for `{name}` failed to load"):
        function: Callable[..., Any] = offered[name].load()
    return function
