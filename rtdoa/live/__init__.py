"""Localizing as audio arrives: the engine of `rtdoa live`, the monitor and `rtdoa.listen`."""
