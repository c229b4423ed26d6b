"""Collects people's labels: on a local page, or through a spreadsheet."""
