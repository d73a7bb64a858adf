"""Stands in for a compilation that never ends, and uses OpenBLAS at the last moment."""

import threading

import numpy as np

import vkscope
from vkscope.runtime.base.workers import start_worker
from vkscope.runtime.engines.native import exit_guard


class Compiling(vkscope.Plugin):
    def __init__(self):
        self.begun = threading.Event()
        start_worker("compiler", self.compile)
        self.begun.wait()

    def compile(self):
        with exit_guard.holding_off_exit():
            self.begun.set()
            threading.Event().wait()

    def close(self):
        print((np.ones((99, 99)) @ np.ones((99, 99)))[0, 0])
