"""Prints what the driver's Python looks like from inside."""

import atexit
import subprocess  # noqa: F401  (a plugin may import it without taking over SIGINT)
import sys

import vkscope


class Reporting(vkscope.Plugin):
    def __init__(self):
        one, tiny = float("1"), float("1e-30")
        print("rounds to nearest", one + tiny == one)
        print("prefix", sys.prefix)
        atexit.register(print, "atexit", end=" ✓")

    def close(self):
        print("closed")
