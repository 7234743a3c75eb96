"""Failures whose text is meant for the user: it names the cause and the remedy."""


class RtdoaError(Exception):
    """Something outside the user's input went wrong, such as a missing system library."""

    exit_status = 1


class InputError(RtdoaError, ValueError):
    """A setting, file or device cannot be used."""

    exit_status = 2
