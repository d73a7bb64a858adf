"""`vkscope run`."""

from collections.abc import Sequence

from vkscope.running.environment import driver_environment, running_command
from vkscope.running.supervision import end_as, run_folder, supervise


@running_command
def run(command: Sequence[str], **flags: object) -> None:
    """Run a program on this driver alone.

    Its exit status and signals are passed on. If it succeeds but a plugin raised, the status is 1.
    """
    environment = driver_environment(flags)
    with run_folder() as folder:
        status = supervise(command, environment, folder)
    end_as(status)
