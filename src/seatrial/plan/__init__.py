"""Checks a whole suite before the first call, and lays out its trials."""
