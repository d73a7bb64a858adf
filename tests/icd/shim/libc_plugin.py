"""Does what a plugin's libraries may do, and a second libc would get wrong."""

import ctypes
import errno
import os
import subprocess
import threading

import vkscope

libc = ctypes.CDLL(None, use_errno=True)


class UsingLibc(vkscope.Plugin):
    def __init__(self):
        assert libc.close(-1) == -1 and ctypes.get_errno() == errno.EBADF
        assert ctypes.addressof(ctypes.c_char.in_dll(ctypes.pythonapi, "_Py_NoneStruct")) == id(
            None
        )
        ctypes.CDLL("libresolv.so.2", os.RTLD_GLOBAL)
        try:
            ctypes.CDLL("libabsent.so")
        except OSError as error:
            assert "libabsent.so: cannot open" in str(error)
        letters = []
        thread = threading.Thread(target=lambda: letters.append(libc.toupper(ord("a"))))
        thread.start()
        thread.join()
        assert letters == [ord("A")]
        assert subprocess.run(["true"], preexec_fn=os.getpid, check=False).returncode == 0

    def close(self):
        libc.printf(b"from C")
