"""A program that stands in for `slangc`, with the compiler in the slangpy package."""

import ctypes
import os
import sys
from importlib.util import find_spec
from pathlib import Path


def main(arguments: list[str]) -> int:
    package = find_spec("slangpy")
    assert package and package.origin
    folder = Path(package.origin).parent
    slang = ctypes.CDLL(
        str(min([*folder.glob("libslang-compiler.so*"), *folder.glob("libslang.so*")]))
    )
    slang.spCreateSession.restype = slang.spCreateCompileRequest.restype = ctypes.c_void_p
    slang.spGetDiagnosticOutput.restype = ctypes.c_char_p
    session = ctypes.c_void_p(slang.spCreateSession(None))
    request = ctypes.c_void_p(slang.spCreateCompileRequest(session))
    output = arguments[-1]
    words = (ctypes.c_char_p * len(arguments))(*map(os.fsencode, arguments))
    status = slang.spProcessCommandLineArguments(request, words, len(words)) or slang.spCompile(
        request
    )
    sys.stdout.buffer.write(slang.spGetDiagnosticOutput(request) or b"")
    if status:
        return 1
    size = ctypes.c_size_t()
    slang.spGetEntryPointCode.restype = ctypes.c_void_p
    code = slang.spGetEntryPointCode(request, 0, ctypes.byref(size))
    Path(output).write_bytes(ctypes.string_at(code, size.value))
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
