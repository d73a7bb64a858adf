"""Saving one dispatch, with all that it can reach, in one file. `vkscope.replaying` runs it."""
