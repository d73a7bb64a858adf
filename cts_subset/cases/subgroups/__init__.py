"""Subgroups, at whatever size the driver has and at each size that it can be asked for."""
