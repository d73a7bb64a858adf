"""The native code that runs a list of jobs, one after another, each over the threads of a pool.

The *leader* is whichever thread calls `lead`. It starts on each job at once. If the last dispatch
of that kernel says that it is worth it, it also offers *seats*, which the pool's helpers take. When
the leader finds no workgroup left, it withdraws the seats that are still free and waits only for
those who sat down. So a helper that is asleep, or has no core, delays nobody.

A thread that waits spins for a moment, yielding its core to whoever wants it, and then sleeps.
Every shared word is accessed with sequential consistency: a sleeper counts itself before it looks a
last time, and a waker changes the word before it reads the count.
"""

import platform
import time
from collections.abc import Callable

from vkscope.runtime.engines.native.binary import JobWord, PoolWord, SharedWord
from vkscope.runtime.engines.native.code import (
    LONG,
    POINTER,
    VOID,
    WORD,
    Function,
    Module,
    Operand,
    Term,
)

SPIN_NANOSECONDS = 100_000
WORTH_A_HELPER_NANOSECONDS = 10_000
WATCH_NANOSECONDS = 20_000_000  # between calls into Python, which may have to wait for its lock

_SYS_FUTEX = {"x86_64": 202, "aarch64": 98}
_FUTEX_WAIT_PRIVATE, _FUTEX_WAKE_PRIVATE = 128, 129
_SECOND = 10**9
_DECLARATIONS = (
    "declare i64 @syscall(i64, ...)",
    "declare i32 @clock_gettime(i32, ptr)",
    "declare i32 @sched_yield()",
)


class _Pool:
    """The pool's words, and what is done with them, as one function of the runner sees them."""

    def __init__(self, module: Module) -> None:
        self.code = Function(module)
        self.pointer = Term(self.code, POINTER, "%pool")

    def _long(self, value: Operand) -> Term:
        return value if isinstance(value, Term) else self.code.constant(LONG, value)

    def get(self, word: int) -> Term:
        place = self.pointer.at(8 * word)
        return self.code.emit(LONG, f"load atomic i64, {place} seq_cst, align 8")

    def update(self, operation: str, word: int, value: Operand) -> Term:
        """Returns what the word held."""
        place, operand = self.pointer.at(8 * word), self._long(value)
        return self.code.emit(LONG, f"atomicrmw {operation} {place}, {operand} seq_cst, align 8")

    def set(self, word: int, value: Operand) -> None:
        """Of a word that no helper reads before the next seat is offered."""
        self.pointer.at(8 * word).store(self._long(value), volatile=True)

    def job(self, word: int) -> Term:
        return _pointer(self.get(PoolWord.JOB) + 8 * word).load(LONG)

    def now(self) -> Term:
        code, timespec = self.code, self.code.slot(LONG.wide(2)).base
        code.call(WORD, "@clock_gettime", code.constant(WORD, time.CLOCK_MONOTONIC), timespec)
        return timespec.load(LONG) * _SECOND + timespec.at(8).load(LONG)

    def futex(self, word: int, operation: int, value: Operand, timeout: Term | None = None) -> None:
        """On the word's low half, which comes first on both machines."""
        number = self._long(_SYS_FUTEX[platform.machine()])
        arguments = number, self.pointer.at(8 * word), self._long(operation), self._long(value)
        self.code.call(LONG, "(i64, ...) @syscall", *arguments, timeout or self._long(0))

    def wait(self, word: int, is_ready: Callable[[Term], Term], sleepers: int | None) -> Term:
        """The word, once it is ready. The leader, who is no helper in `sleepers`, keeps watch."""
        code, since = self.code, self.now()
        again, ready = code.begin(code.name()), code.name()
        code.jump_if(is_ready(seen := self.get(word)), ready)
        code.call(WORD, "@sched_yield")
        code.jump_if(self.now() - since < SPIN_NANOSECONDS, again)
        timeout = None
        if sleepers is None:
            code.call(VOID, "@watch", self.pointer)
            timeout = code.slot(LONG.wide(2), code.numbers(LONG, (0, WATCH_NANOSECONDS))).base
        count = sleepers or PoolWord.LEADER_SLEEPS
        self.update("add", count, 1)
        self.futex(word, _FUTEX_WAIT_PRIVATE, seen, timeout)
        self.update("sub", count, 1)
        if sleepers:  # Too late for this job, a helper is still warm for the next.
            code.jump(ready)
        code.jump(again)
        code.begin(ready)
        return seen

    def wake(self, word: int, sleepers: int, count: Operand) -> None:
        with self.code.unless(self.get(sleepers).equals(0)):
            self.futex(word, _FUTEX_WAKE_PRIVATE, count)

    def offer_seats(self, wanted: Operand) -> None:
        seats = self.job(JobWord.MOST_HELPERS).call("umin", wanted)
        with self.code.unless(seats.equals(0)):
            self.set(PoolWord.OFFERED, seats)
            self.update("xchg", PoolWord.SEATS, seats)
            self.wake(PoolWord.SEATS, PoolWord.HELPERS_ASLEEP, seats)

    def work(self, seat: Operand, watch: str) -> None:
        """Calls the job's kernel, with its `POINTERS` and the seat."""
        code = self.code
        own = _pointer(self.get(PoolWord.SCRATCH) + self.job(JobWord.SCRATCH_SIZE) * seat)
        parts = [own.at(self.job(JobWord.SCRATCH_OFFSETS + part)) for part in range(4)]
        arguments = _pointer(self.get(PoolWord.JOB) + 8 * JobWord.ARGUMENTS)
        callbacks = _pointer(self.get(PoolWord.RESOLVE)), Term(code, POINTER, watch)
        kernel = _pointer(self.job(JobWord.KERNEL))
        code.call(VOID, kernel.text, arguments, *parts, self.pointer, *callbacks, self._long(seat))

    def report_if_due(self) -> None:
        with self.code.unless(self.now() < self.get(PoolWord.NEXT_REPORT)):
            self.code.call(VOID, _pointer(self.get(PoolWord.REPORT)).text)
            self.set(PoolWord.NEXT_REPORT, self.now() + WATCH_NANOSECONDS)

    def finish(self, name: str) -> None:
        self.code.end("ret void")
        self.code.define(f"void @{name} nounwind")


def _pointer(address: Term) -> Term:
    return address.cast("inttoptr", "ptr")


def _watch(pool: _Pool) -> None:
    """The leader's kernel calls this now and then, so the job is long, whatever was expected."""
    with pool.code.unless(pool.get(PoolWord.OFFERED).differs(0)):
        pool.offer_seats(pool.job(JobWord.MOST_HELPERS))
    pool.report_if_due()
    pool.finish("watch(ptr %pool)")


def _lead(pool: _Pool) -> None:
    code = pool.code
    pool.set(SharedWord.STOP, 0)
    pool.set(PoolWord.NUMBER, 0)
    pool.set(PoolWord.JOB, Term(code, POINTER, "%jobs").cast("ptrtoint", "i64"))
    pool.set(PoolWord.NEXT_REPORT, pool.now() + WATCH_NANOSECONDS)
    each_job, end = code.begin(code.name()), code.name()
    for word in range(SharedWord.STOP):
        pool.set(word, pool.job(word))
    for word in (SharedWord.LOOP, PoolWord.OFFERED, PoolWord.FINISHED):
        pool.set(word, 0)
    pool.set(PoolWord.STARTED, pool.now())
    pool.report_if_due()
    code.jump_if(pool.get(SharedWord.STOP).differs(0), end)

    workgroups = pool.job(SharedWord.TOTAL) - pool.job(SharedWord.CLAIMED)
    pace = _pointer(pool.job(JobWord.PACE))
    started = pool.now()
    pool.offer_seats(pace.load(LONG, volatile=True) * workgroups // WORTH_A_HELPER_NANOSECONDS)
    pool.work(0, "@watch")
    helpers = pool.get(PoolWord.OFFERED) - pool.update("xchg", PoolWord.SEATS, 0)
    pool.set(PoolWord.OFFERED, 1)  # so that `watch` offers no more
    with code.unless(helpers.equals(0)):
        pool.wait(PoolWord.FINISHED, helpers.equals, None)
    pace.store((pool.now() - started) * (helpers + 1) // workgroups, volatile=True)

    pool.set(PoolWord.NUMBER, following := pool.get(PoolWord.NUMBER) + 1)
    pool.set(PoolWord.JOB, pool.get(PoolWord.JOB) + pool.job(JobWord.SIZE))
    code.jump_if(following < Term(code, LONG, "%count"), each_job)
    code.begin(end)
    pool.finish("lead(ptr %pool, ptr %jobs, i64 %count)")


def _help(pool: _Pool) -> None:
    code = pool.code
    again = code.begin(code.name())
    seat = pool.wait(PoolWord.SEATS, lambda seats: seats.differs(0), PoolWord.HELPERS_ASLEEP)
    code.jump_if(seat.equals(0), again)
    place, fewer = pool.pointer.at(8 * PoolWord.SEATS), seat - 1
    outcome = code.emit(LONG, f"cmpxchg {place}, {seat}, {fewer} seq_cst seq_cst, align 8")
    code.jump_if(
        code.emit(LONG, f"extractvalue {{i64, i1}} {outcome.text}, 0").differs(seat), again
    )
    pool.work(seat, "null")
    pool.update("add", PoolWord.FINISHED, 1)
    pool.wake(PoolWord.FINISHED, PoolWord.LEADER_SLEEPS, 1)
    code.jump(again)
    pool.finish("help(ptr %pool)")


def text() -> str:
    """Of `lead(pool, jobs, count)`, and of `help(pool)`, which never returns."""
    module = Module()
    module.parts |= dict.fromkeys(_DECLARATIONS)
    for write in (_watch, _lead, _help):
        write(_Pool(module))
    return str(module)
