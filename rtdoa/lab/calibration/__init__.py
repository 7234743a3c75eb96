"""Blind calibration: from ordinary recordings to a profile. `procedure.calibrate` runs the steps."""
