"""Linked code finds its constants, its own functions and the C library's, on both machines."""

import ctypes
import struct

import llvmlite.binding as llvm
import pytest

from vkscope.runtime.base.errors import UnsupportedError
from vkscope.runtime.engines.native import linker
from vkscope.runtime.engines.native.compilation import compile_text

TEXT = """
@primes = private constant [4 x i32] [i32 2, i32 3, i32 5, i32 7]
@places = private constant [2 x ptr] [ptr @primes, ptr getelementptr (i32, ptr @primes, i64 2)]
declare i32 @toupper(i32) nobuiltin
define internal i32 @prime(i64 %n) noinline {
    %place = getelementptr ptr, ptr @places, i64 %n
    %found = load ptr, ptr %place
    %value = load i32, ptr %found
    ret i32 %value
}
define i32 @sum(i64 %n, i32 %letter) {
    %a = call i32 @prime(i64 %n)
    %b = call i32 @toupper(i32 %letter)
    %sum = add i32 %a, %b
    ret i32 %sum
}
"""


def test_a_block_runs_wherever_it_is_loaded():
    block = compile_text(TEXT, "sum")
    signature = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int64, ctypes.c_int)
    for code in (linker.MachineCode(block), linker.MachineCode(block)):
        function = signature(code.functions["sum"])
        assert (function(0, ord("a")), function(1, ord("b"))) == (2 + ord("A"), 5 + ord("B"))


def test_writable_data_and_unknown_functions_are_refused():
    with pytest.raises(UnsupportedError, match="writable data"):
        compile_text("@n = global i32 1\ndefine ptr @f() { ret ptr @n }", "f")
    with pytest.raises(UnsupportedError, match="needs no_such_function"):
        linker.MachineCode(compile_text(TEXT.replace("toupper", "no_such_function"), "sum"))


def signed(value, bits):
    return (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def test_an_aarch64_address_decodes_to_its_constant():
    """By the encodings of ADRP and ADD in the Arm Architecture Reference Manual."""
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = llvm.Target.from_triple("aarch64-linux-gnu")
    machine = target.create_target_machine(reloc="pic", codemodel="small")
    text = """@far = constant [30001 x i8] zeroinitializer
        @mark = private constant [4 x i8] c"mark"
        define ptr @f() { ret ptr @mark }"""
    block = linker.link(machine.emit_object(llvm.parse_assembly(text)), "f")
    adrp, add = struct.unpack_from("<2I", block.content, block.functions["f"])
    pages = signed((adrp >> 5 & 0x7FFFF) << 2 | adrp >> 29 & 3, 21)
    assert pages * 4096 + (add >> 10 & 0xFFF) == block.content.index(b"mark") > 30000
