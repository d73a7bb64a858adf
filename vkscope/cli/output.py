"""The files that a command is asked to write."""

from pathlib import Path

from vkscope.running.refusal import RefusalError


def check_writable(output: Path) -> None:
    """Find out before the program runs, and leave an earlier file as it is until then."""
    try:
        existed = output.exists()
        if not output.is_fifo():  # Closing one would end its reader.
            output.open("a").close()
        if not existed:
            output.resolve().unlink()
    except OSError as error:
        raise RefusalError(f"cannot write {output}: {error.strerror}") from None
