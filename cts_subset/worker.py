"""The process that holds the driver.

It says that it is up, then answers each `Job` with a `Result`.

One instance serves all jobs. After a failure nothing is torn down, since the device may never go
idle; the runner replaces the worker, so no job inherits the damage.
"""

import faulthandler
import sys
import traceback
from contextlib import suppress
from dataclasses import replace
from functools import cache
from multiprocessing.connection import Connection

from vkscope.cts_subset import amber, case
from vkscope.cts_subset.harness import Device, Instance, vk
from vkscope.cts_subset.harness.binding import describe_error
from vkscope.cts_subset.harness.census import Census
from vkscope.cts_subset.results import IDENTIFY, Job, Result, Status
from vkscope.cts_subset.verdicts import Failure, Skip

census = Census()


@cache
def shared_instance() -> Instance:
    instance = Instance()
    if instance.properties["deviceName"] == "vkscope":
        instance.census = census
    return instance


def _run(job: Job) -> str:
    if job == IDENTIFY:
        return str(shared_instance().properties["deviceName"])
    if job.script:
        amber.run_file(shared_instance(), job.script, job.target)
        return ""
    found = case.discover()[job.name]
    device = Device(shared_instance(), *found.requirements)
    try:
        found.run(device)
    except Skip:
        device.close()
        raise
    device.close()
    return ""


def _answer(job: Job) -> Result:
    try:
        return Result(job, Status.PASSED, _run(job))
    except Skip as skip:
        return Result(job, Status.SKIPPED, str(skip))
    except Failure as failure:
        return Result(job, Status.FAILED, str(failure))
    except (vk.VkError, vk.VkException) as error:
        return Result(job, Status.FAILED, describe_error(error))
    except Exception:
        return Result(job, Status.FAILED, traceback.format_exc().rstrip())


def _counted(job: Job) -> Result:
    census.pipelines = census.native = 0
    result = _answer(job)
    return replace(result, pipelines=census.pipelines, native_pipelines=census.native)


if __name__ == "__main__":
    faulthandler.enable(all_threads=False)
    with Connection(int(sys.argv[1])) as runner, suppress(EOFError, KeyboardInterrupt):
        runner.send(True)
        while True:
            runner.send(_counted(runner.recv()))
