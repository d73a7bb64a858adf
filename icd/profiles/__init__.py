"""Device profiles: the device reports what a Khronos profile says, as far as we implement it.

`document` reads the file, `statements` types its values by the registry, `promises` has what every
device offers, and `imitation` makes the description. Only a run with a profile imports them.
"""
