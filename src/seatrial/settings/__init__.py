"""Turns what a user wrote into typed settings, with the place of each for messages."""
