"""Runs, their trials and the cache, in one SQLite file."""

from seatrial.store.labels import Labels
from seatrial.store.runs import Store, StoredRun

__all__ = ["Labels", "Store", "StoredRun"]
