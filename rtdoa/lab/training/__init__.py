"""Trains and exports the networks. Needs the `train` extra."""
