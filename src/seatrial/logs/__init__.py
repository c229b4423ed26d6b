"""Production logs: reads them, takes cases from them, and compares two."""
