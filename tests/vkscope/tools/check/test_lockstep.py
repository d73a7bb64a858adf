"""A submit holds the host for as long as the queue gets on, however much work it has."""

import time

import vkscope
from tests import harness

COMMANDS, PATIENCE = 20, 1.0


class Slow(vkscope.Plugin):
    def wants_lockstep(self):
        return True

    def command_complete(self, command):
        time.sleep(1.5 * PATIENCE / COMMANDS)

    def submission_complete(self, submission):
        print("complete", flush=True)


def submit_for_longer_than_the_patience():
    from tests.vkscope.tools.check.recording import Local, fill
    from vkscope.cts_subset.harness import Device, Instance
    from vkscope.runtime.device import device as devices

    devices.LOCKSTEP_PATIENCE_SECONDS = PATIENCE
    with Instance() as instance, Device(instance) as device:
        buffer = Local(device)
        with device.record() as commands:
            for _ in range(COMMANDS):
                fill(commands, buffer)
        device.submit(commands)
        print("submitted", flush=True)


def test_patience_is_for_each_command():
    done = harness.run_python(submit_for_longer_than_the_patience, VKSCOPE_PLUGINS=__file__)
    assert done.stdout.split() == ["complete", "submitted"]
