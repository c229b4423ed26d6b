"""Several runs side by side: the leaderboard, the history and pairwise comparison."""
