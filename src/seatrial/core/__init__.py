"""Plain typed data, and the small tools that every layer shares."""
