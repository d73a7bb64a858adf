"""A plugin that prints what a program does to Vulkan memory, and the commands that it runs.

vkscope run --plugin examples/memory_traffic.py -- COMMAND...
"""

import vkscope


class MemoryTraffic(vkscope.Plugin):
    def memory_map(self, memory: vkscope.Memory, base: int, offset: int, size: int) -> None:
        print(f"map    {memory}: {size} bytes at offset {offset}")

    def memory_unmap(self, memory: vkscope.Memory, base: int) -> None:
        print(f"unmap  {memory}")

    def host_memory_load(self, memory: vkscope.Memory, address: int, size: int) -> None:
        print(f"load   {self.where(memory, address, size)}")

    def host_memory_store(
        self, memory: vkscope.Memory, address: int, size: int, data: bytes
    ) -> None:
        print(f"store  {self.where(memory, address, size)}, starting {data[:12].hex(' ', -4)}")

    def command_begin(self, command: vkscope.Command) -> None:
        print(f"run    {command.name}")

    def where(self, memory: vkscope.Memory, address: int, size: int) -> str:
        who = self.host_access().command or "the application"
        return f"{memory}: {size} bytes at offset {address - memory.base} by {who}"
