"""The spherical-array paper: covariance inputs and segmented CNNs."""
