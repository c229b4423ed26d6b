"""Finds and runs the user's functions, templates and patterns, each within limits."""
