"""Exceptions that the host's signal handlers raise while its main thread is inside a call.

They are the host's, and cannot cross the C frames between us. So the shim trips Python's SIGINT
handler once the call has left, and for that one time the handler raises the exception again.
"""

import inspect
import signal
import threading
import traceback
from functools import partial
from types import CodeType

from vkscope.icd.boundary import shim


def hand_back(error: BaseException) -> bool:
    """Whether `error` is one. If so, the host gets it as soon as the call returns."""
    if _came_from_a_handler(error) and callable(usual := signal.getsignal(signal.SIGINT)):

        def raise_again(*_: object) -> None:
            signal.signal(signal.SIGINT, usual)
            raise error

        signal.signal(signal.SIGINT, raise_again)
    elif not isinstance(error, KeyboardInterrupt):
        return False
    shim.function("vkscope_interrupt", "void(*)(void)")()
    return True


def _came_from_a_handler(error: BaseException) -> bool:
    if threading.current_thread() is not threading.main_thread():
        return False
    if isinstance(error, SystemExit):  # The handler may have replaced itself, or be `sys.exit`.
        return True
    handlers = {_code_of(signal.getsignal(number)) for number in signal.valid_signals()}
    return any(frame.f_code in handlers for frame, _ in traceback.walk_tb(error.__traceback__))


def _code_of(handler: object) -> CodeType | None:
    while isinstance(handler, partial):
        handler = handler.func
    if callable(handler) and not inspect.isroutine(handler):
        handler = type(handler).__call__
    return getattr(handler, "__code__", None)
