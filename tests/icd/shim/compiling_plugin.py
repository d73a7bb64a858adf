"""Keeps LLVM at work in the host's process, and uses OpenBLAS at the last moment."""

import threading

import numpy as np

import vkscope
from vkscope.runtime.base.workers import start_worker
from vkscope.runtime.engines.native import llvm_here


class Compiling(vkscope.Plugin):
    def __init__(self):
        self.begun = threading.Event()
        start_worker("compiler", self.compile)
        self.begun.wait()

    def compile(self):
        while True:
            llvm_here.object_file("define void @f() { ret void }")
            self.begun.set()

    def close(self):
        print((np.ones((99, 99)) @ np.ones((99, 99)))[0, 0])
