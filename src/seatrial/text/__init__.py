"""Pure functions that read a reply: its answer, its words, and what it gives away."""
