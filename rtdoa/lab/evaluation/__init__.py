"""Scoring estimates against ground truth. docs/evaluate.md defines the measures."""
