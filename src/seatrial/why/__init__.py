"""Says why cases broke, from what a run has stored. Nothing here needs a model."""
