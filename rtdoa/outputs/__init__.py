"""Frames to text and to other software."""
