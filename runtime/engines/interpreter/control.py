"""Turns a program into linked nodes, and runs them.

A node is straight-line steps and a way to leave. Lanes that must wait are on the batch's work
stack, above the end of the block where they will meet the others again.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from vkscope.runtime.base.watchdog import poll_preparation
from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.program import Instruction, Label, Program
from vkscope.runtime.engines.interpreter.batch import Batch
from vkscope.runtime.engines.interpreter.lanes import Frame, Leave, Node, Step, finish, narrow
from vkscope.runtime.engines.interpreter.registers import Registers
from vkscope.runtime.engines.interpreter.repetition import Loop
from vkscope.runtime.engines.interpreter.steps import make_step


def advance(batch: Batch) -> bool:
    """Runs until the batch pauses or is done. Returns whether it paused."""
    work, batch.paused = batch.work, False
    with np.errstate(all="ignore"):
        while work and not batch.paused:
            node: Node | None
            node, frame = work.pop()
            while node:
                for step in node.steps:
                    step(frame)
                node = node.leave(frame)
    return batch.paused


@lru_cache(maxsize=4096)
def _members(mask: int) -> list[int]:
    return [number for number in range(mask.bit_length()) if mask >> number & 1]


def link(program: Program, registers: Registers, retrying: set[Instruction]) -> Node:
    """Works backwards, so that a node's successors, and what is live in them, are known.

    `live` only covers the code up to the next exit: values for later are in the frame that waits
    at the end of the block.
    """
    nodes = [node := Node()]
    live = 0
    outside: list[tuple[Node, int, Instruction]] = []  # what follows each open construct
    loop_ends: list[int] = []
    for position, instruction in reversed(list(enumerate(program.instructions))):
        poll_preparation()
        operation = instruction.operation
        live &= ~registers.mask(instruction.results)
        if operation is op.END_LOOP:
            loop_ends.append(position + 1)
        if operation in op.CLOSERS:
            outside.append((Node() if operation is op.END_LOOP else node, live, instruction))
            nodes.append(node := outside[-1][0] if operation is op.END_LOOP else Node())
            live = registers.mask(registers.invariants.get(instruction, ()))
        elif operation is op.EXIT:
            node.leave = _exit(instruction.label, registers(instruction.operands))
        elif operation is op.BLOCK:
            after, live_after, end = outside.pop()
            meet = _meet(end.label, registers(end.results), after, live_after)
            node.steps.append(_enter(end.label, Node(meet)))
            live |= live_after
        elif operation is op.IF:
            after, live_after, _ = outside.pop()
            sides = [(after, live_after), (node, live)]
            if not instruction.detail:
                sides.reverse()
            nodes.append(node := Node(_branch(registers(instruction.operands)[0], *sides)))
            live |= live_after
        elif operation is op.LOOP:
            last, _, end = outside.pop()
            carried = registers(instruction.results)
            head, loop = node, Loop(program.instructions, slice(position, loop_ends.pop()), carried)
            if instruction in retrying:
                head = Node(_retry(node, live | registers.mask(instruction.results)))
            if last.leave is finish:  # or else the body ends in an exit
                last.leave = _jump(head, carried, registers(end.operands), loop, comes_round=True)
            initial = registers(instruction.operands)
            nodes.append(node := Node(_jump(head, carried, initial, loop, comes_round=False)))
        elif operation is op.PAUSE:
            nodes.append(node := Node(_pause(node)))
        elif step := make_step(instruction, registers):
            node.steps.append(step)
        live |= registers.mask(instruction.operands)
    for each in nodes:
        each.steps.reverse()
    return node


def _pause(after: Node) -> Leave:
    def leave(frame: Frame) -> None:
        batch = frame[0].batch
        batch.work.append((after, frame))
        batch.paused = True

    return leave


def _enter(label: Label, end: Node) -> Step:
    def enter(frame: Frame) -> None:
        batch = frame[0].batch
        batch.arrivals[label] = []
        batch.work.append((end, frame))

    return enter


def _exit(label: Label, values: Sequence[int]) -> Leave:
    def leave(frame: Frame) -> None:
        lanes = frame[0]
        lanes.batch.arrivals[label].append((lanes, [frame[each] for each in values]))

    return leave


def _meet(label: Label, results: Sequence[int], after: Node, live: int) -> Leave:
    def leave(frame: Frame) -> Node | None:
        lanes = frame[0]
        arrivals = lanes.batch.arrivals.pop(label)
        if not arrivals:
            return None
        values, everyone = arrivals[0][1], True
        if arrivals[0][0] is not lanes:
            everyone = sum(each.count for each, _ in arrivals) == lanes.count
            if results or not everyone:
                positions, values = lanes.join(arrivals)
        for register, value in zip(results, values, strict=True):
            frame[register] = value
        if everyone:
            return after
        arrived = np.zeros(lanes.count, bool)
        for where in positions:
            arrived[where] = True
        narrowed = narrow(frame, [*_members(live), *results], *lanes.at(arrived.nonzero()[0]))
        lanes.batch.work.append((after, narrowed))
        return None

    return leave


def _branch(register: int, if_false: tuple[Node, int], if_true: tuple[Node, int]) -> Leave:
    (false_node, false_live), (true_node, true_live) = if_false, if_true

    def leave(frame: Frame) -> Node | None:
        condition = frame[register]
        if not condition.ndim:
            return true_node if condition else false_node
        count = np.count_nonzero(condition)
        if count == 0 or count == condition.size:
            return true_node if count else false_node
        lanes = frame[0]
        lanes.batch.work += (
            (false_node, narrow(frame, _members(false_live), *lanes.where(~condition))),
            (true_node, narrow(frame, _members(true_live), *lanes.where(condition))),
        )
        return None

    return leave


def _jump(
    head: Node, carried: Sequence[int], sources: Sequence[int], loop: Loop, *, comes_round: bool
) -> Leave:
    moves = [(to, source) for to, source in zip(carried, sources, strict=True) if to != source]

    last_read = {source: n for n, (_, source) in enumerate(moves)}
    overlapping = any(last_read.get(to, -1) > n for n, (to, _) in enumerate(moves))

    def leave(frame: Frame) -> Node | None:
        before = frame.copy() if overlapping else frame
        for to, source in moves:
            frame[to] = before[source]
        batch = frame[0].batch
        batch.dispatch.watchdog.turn(loop.origin)
        if repetition := batch.repetition:
            if not comes_round:
                repetition.enter(loop)
            elif repetition.is_stuck(loop, frame):
                return _pause(head)(frame)
        return head

    return leave


def _retry(body: Node, live: int) -> Leave:
    """When few lanes get through in a round of compare-exchange, runs each lane on its own."""

    def leave(frame: Frame) -> Node | None:
        lanes = frame[0]
        batch = lanes.batch
        got_through = batch.loop_lanes.get(body, 0) - lanes.count
        batch.loop_lanes[body] = lanes.count
        # A round costs about as much as three lanes on their own, and one more for every 500.
        if lanes.count < 8 or not 0 < got_through < 3 + lanes.count // 500:
            return body
        return _one_by_one(body, live, iter(np.arange(lanes.count)[:, None]))

    return leave


def _one_by_one(body: Node, live: int, positions: Iterator[object]) -> Node:
    def leave(frame: Frame) -> None:
        if (position := next(positions, None)) is not None:
            lanes = frame[0]
            alone = narrow(frame, _members(live), *lanes.at(position))
            lanes.batch.work += ((node, frame), (body, alone))
            lanes.batch.dispatch.watchdog.poll(None)

    node = Node(leave)
    return node
