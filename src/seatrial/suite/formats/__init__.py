"""Reads rows from each kind of case file."""
