"""Compiles the lane IR to vector code for the host's CPU. The interpreter is its specification.

A workgroup runs on one thread, as a loop over *gangs*: consecutive invocations that share vector
registers and a bit mask of the active lanes. Code only runs while some lane is active. At a barrier
a gang leaves what it will need in its *frame*, and the next gang takes its turn.

    width, exchanges    how wide a gang is, and where the gangs of a subgroup meet
    shapes, structure   what can be known beforehand, in side tables
    guesses, speculation    what indices are likely to be, and the tests of that at run time
    scheduling, bundles     the order of instructions, and which accesses go as one
    code                LLVM text, which is made only of numbers and of this package's own words
    gang, masks, control    values, masks and control flow
    places, addressing  where an access goes
    nearby              texels that lie close together
    rows                between lanes' rows in memory and vectors in registers
    arithmetic, exponents, memory, lanewise, atomics, subgroups, matrices    the instructions
    reporting, measuring    those that serve tools
    kernel              the loops over workgroups and gangs, and the calling convention
    compilation, jit    from a program, through LLVM, to a `binary`
    llvm, llvm_here, llvm_process, llvm_server    in which process LLVM runs
    linker, executable  a binary's machine code in memory, and its dispatches as jobs
    runner, thread_pool    running lists of jobs over the cores

Nothing emitted is undefined in LLVM's sense for any input, the garbage in inactive lanes included.
Only `jit` imports llvmlite.
"""
