"""From a Suite to stored trials."""
