"""Turns a Run or a Verdict into something to read. Text from users and models stays text."""
