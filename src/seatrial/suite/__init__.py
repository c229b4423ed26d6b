"""Reads a suite from its files, or checks one that was built in code."""

from seatrial.suite.built import checked
from seatrial.suite.load import read_suite

__all__ = ["checked", "read_suite"]
