"""From two runs to a Verdict."""
