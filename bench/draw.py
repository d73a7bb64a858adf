"""Times vkcube under Xvfb, and then two draws that stress the rasteriser.

    python bench/draw.py [--peer MANIFEST]

A time is the fastest of three, by the clock and in processor time. vkcube's includes start-up.
"""

import argparse
import os
import sys
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from tests import harness
from tests.icd.drawing.canvas import COVER, SIZE, Canvas, at_pixels
from tests.icd.presentation import windows
from vkscope.cts_subset.harness import Device, Instance, vk

FRAMES, TRIANGLES, LAYERS = 30, 100_000, 1000


def now():
    children = os.times()[2:4]
    return np.array([time.perf_counter(), time.process_time() + sum(children)])


def report(what, amount, seconds):
    by_clock, by_processor = amount / seconds
    print(f"  {what}: {by_clock:.3g} a second, {by_processor:.3g} a processor second")


def fastest(action, *arguments, **options):
    times = []
    for _ in range(3):
        started = now()
        action(*arguments, **options)
        times.append(now() - started)
    return np.min(times, axis=0)


def draw_seconds(device, positions, instances, **state):
    canvas = Canvas(device, depth="D32_SFLOAT")
    pipeline = canvas.pipeline(positions, depthTestEnable=True, depthWriteEnable=True, **state)
    with device.record() as commands, canvas.framebuffer.render(commands):
        pipeline.bind(commands)
        vk.vkCmdDraw(commands, len(positions), instances, 0, 0)
    return fastest(lambda: device.wait(device.submit(commands)))


def draws():
    random = np.random.default_rng(1)
    corners = random.uniform(0, SIZE, (TRIANGLES, 1, 2)) + random.uniform(-2, 2, (TRIANGLES, 3, 2))
    with Instance() as instance, Device(instance) as device:
        seconds = draw_seconds(device, at_pixels(corners.reshape(-1, 2)), 1)
        report("millions of small triangles", TRIANGLES / 1e6, seconds)
        seconds = draw_seconds(device, COVER, LAYERS, blendEnable=True)
        report("millions of blended pixels", LAYERS * SIZE**2 / 1e6, seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", type=Path, default=harness.lavapipe_manifest())
    for driver in (harness.vkscope_manifest(), parser.parse_args().peer):
        with windows.server("600x600x24") as (_, display):
            command = "vkcube", "--c", FRAMES
            seconds = fastest(harness.run, *command, driver=driver, DISPLAY=display)
        print(driver)
        report("frames of vkcube", FRAMES, seconds)
        print(harness.run_python(draws, driver=driver).stdout, end="")


if __name__ == "__main__":
    main()
