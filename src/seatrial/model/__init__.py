"""The nouns: suites, trials, runs and verdicts, as plain typed data."""
