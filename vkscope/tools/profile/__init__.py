"""The profiler. `plugin` counts in the program's processes, and `merging` adds them up afterwards.

The rest shows the merged profile, which is the documented JSON as Python values.
"""
