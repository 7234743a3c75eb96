"""Directions, harmonics and array models: pure functions."""
