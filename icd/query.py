"""Timestamp and occlusion queries."""

import time
from collections.abc import Sequence

from vkscope.icd import constants
from vkscope.icd.boundary import Struct, entry_point
from vkscope.runtime.base.errors import InvalidUsageError, UnsupportedError
from vkscope.runtime.commands.command_buffer import CommandBuffer
from vkscope.runtime.commands.queries import (
    BeginQuery,
    CopyQueryPoolResults,
    EndQuery,
    ResetQueryPool,
    WriteTimestamp,
)
from vkscope.runtime.device.device import Device
from vkscope.runtime.resources.memory.buffer import Buffer
from vkscope.runtime.resources.queries import Queries, QueryPool, ResultFlags, Results


@entry_point
def vkCreateQueryPool(device: Device, info: Struct) -> QueryPool:
    if info.queryType not in (constants.VK_QUERY_TYPE_TIMESTAMP, constants.VK_QUERY_TYPE_OCCLUSION):
        name = constants.name_of("VkQueryType", info.queryType)
        raise UnsupportedError(f"unsupported query type: {name}")
    return QueryPool(info.queryCount)


@entry_point
def vkResetQueryPool(device: Device, pool: QueryPool, first: int, count: int) -> None:
    queries = Queries(pool, first, count)
    if ordering := device.events.ordering:
        ordering.queries("queries_reset", queries)
    queries.reset()


@entry_point
def vkGetQueryPoolResults(
    device: Device,
    pool: QueryPool,
    first: int,
    count: int,
    data: memoryview,
    stride: int,
    flags: int,
) -> int:
    results = Results(Queries(pool, first, count), stride, ResultFlags(flags))
    if results.size > len(data):
        raise InvalidUsageError(f"results of {results.size} bytes do not fit in {len(data)}")
    # Asked before the words are read: VK_SUCCESS promises that every one was written.
    complete = device.monitor.wait(
        results.queries.available, None if ResultFlags.WAIT in results.flags else 0
    )
    for offset, word in results.words():
        data[offset : offset + len(word)] = word
    return constants.VK_SUCCESS if complete else constants.VK_NOT_READY


@entry_point
def vkCmdResetQueryPool(
    command_buffer: CommandBuffer, pool: QueryPool, first: int, count: int
) -> None:
    command_buffer.record(ResetQueryPool(Queries(pool, first, count)))


@entry_point
def vkCmdWriteTimestamp2(
    command_buffer: CommandBuffer, stage: int, pool: QueryPool, query: int
) -> None:
    command_buffer.record(WriteTimestamp(Queries(pool, query)))


@entry_point
def vkCmdWriteTimestamp(
    command_buffer: CommandBuffer, stage: int, pool: QueryPool, query: int
) -> None:
    vkCmdWriteTimestamp2(command_buffer, stage, pool, query)


@entry_point
def vkCmdBeginQuery(command_buffer: CommandBuffer, pool: QueryPool, query: int, flags: int) -> None:
    command_buffer.record(BeginQuery(Queries(pool, query)))


@entry_point
def vkCmdEndQuery(command_buffer: CommandBuffer, pool: QueryPool, query: int) -> None:
    command_buffer.record(EndQuery(Queries(pool, query)))


@entry_point
def vkCmdCopyQueryPoolResults(
    command_buffer: CommandBuffer,
    pool: QueryPool,
    first: int,
    count: int,
    buffer: Buffer,
    offset: int,
    stride: int,
    flags: int,
) -> None:
    results = Results(Queries(pool, first, count), stride, ResultFlags(flags))
    command_buffer.record(CopyQueryPoolResults(results, buffer.range(offset, results.size)))


_TIME_DOMAINS = {
    constants.VK_TIME_DOMAIN_DEVICE_KHR: time.CLOCK_MONOTONIC,
    constants.VK_TIME_DOMAIN_CLOCK_MONOTONIC_KHR: time.CLOCK_MONOTONIC,
    constants.VK_TIME_DOMAIN_CLOCK_MONOTONIC_RAW_KHR: time.CLOCK_MONOTONIC_RAW,
}


@entry_point
def vkGetPhysicalDeviceCalibrateableTimeDomainsKHR(physical_device: object) -> list[int]:
    return list(_TIME_DOMAINS)


@entry_point
def vkGetCalibratedTimestampsKHR(device: Device, infos: Sequence[Struct]) -> tuple[list[int], int]:
    domains = [info.timeDomain for info in infos]
    if unknown := set(domains) - _TIME_DOMAINS.keys():
        name = constants.name_of("VkTimeDomainKHR", min(unknown))
        raise InvalidUsageError(f"{name} cannot be calibrated")
    started = time.monotonic_ns()
    stamps = [time.clock_gettime_ns(_TIME_DOMAINS[each]) for each in domains]
    return stamps, time.monotonic_ns() - started + 1
