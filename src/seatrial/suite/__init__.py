"""From files to a Suite."""

from seatrial.suite.load import read_suite

__all__ = ["read_suite"]
