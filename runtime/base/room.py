"""Some libraries end the process when an allocation fails, so their callers look first."""

import mmap


def has_room(size: int) -> bool:
    """In the address space. No page is touched."""
    try:
        mmap.mmap(-1, size, mmap.MAP_PRIVATE).close()
    except OSError:
        return False
    return True
