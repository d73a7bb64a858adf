"""The IR as text, for people."""

from vkscope.runtime.compiler.ir import operations as op
from vkscope.runtime.compiler.ir.program import Label, Program, Value


def program_text(program: Program) -> str:
    numbers: dict[Value | Label, int] = {}

    def name(item: Value | Label) -> str:
        if isinstance(item, Value) and item.constant is not None:
            return f"{item.constant}:{item.type}"
        number = numbers.setdefault(item, len(numbers))
        return f"L{number}" if isinstance(item, Label) else f"v{number}"

    lines, depth = [], 0
    for instruction in program.instructions:
        if instruction.operation in op.CLOSERS:
            depth -= 1
        words = [instruction.operation.name, ", ".join(map(name, instruction.operands))]
        if (detail := instruction.detail) is not None:
            words.append(name(detail) if isinstance(detail, Label) else f"[{detail}]")
        if instruction.results:
            words.append("-> " + ", ".join(f"{name(v)}:{v.type}" for v in instruction.results))
        if instruction.origin and instruction.origin.location:
            words.append(f"; {instruction.origin.location}")
        lines.append("  " * depth + " ".join(filter(None, words)))
        if instruction.operation in op.OPENERS:
            depth += 1
    return "\n".join(lines)
