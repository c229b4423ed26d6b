"""Keeps a suite useful: finds what weakens it, and adds the defects that production shows."""
