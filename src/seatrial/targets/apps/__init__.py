"""The user's own applications as targets: a function, a program, a service or its recordings."""
