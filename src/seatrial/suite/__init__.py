"""From files to a Suite."""

from seatrial.suite.built import checked
from seatrial.suite.load import read_suite

__all__ = ["checked", "read_suite"]
