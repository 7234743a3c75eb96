"""Array definitions and an example calibration profile."""
