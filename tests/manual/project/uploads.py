import vkscope


class Uploads(vkscope.Plugin):
    def host_memory_store(self, memory, address, size, data):
        print(f"{size} bytes to {memory}")
