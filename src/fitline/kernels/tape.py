"""Expressions → a tape: a flat list of instructions with a register for each result."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from fitline.formula.expression import Expr, walk
from fitline.kernels.lowering import lower, per_row
from fitline.kernels.machine import COPY, HEADER, INSTRUCTION, LONGEST_BLOCK, OPERATIONS, PITCH, STOP
from fitline.kernels.simd import WIDEST

_OPCODES = {name: code for code, name in enumerate(OPERATIONS)}
# So many registers stay in the fastest cache only with shorter blocks. A summary, which reads each of them
# many times, gains from that for longer than a plain scan does.
_HALVED_TO_SCAN, _HALVED_TO_SUMMARISE = range(24, 40), range(24, 90)


@dataclass(frozen=True, eq=False)
class Tape:
    code: np.ndarray
    columns: tuple[str, ...]
    outputs: int
    space: int  # doubles of workspace that running it needs

    def workspace(self) -> np.ndarray:
        return np.empty(self.space)


@lru_cache(maxsize=1024)
def assemble(outputs: tuple[Expr, ...], inputs: tuple[Expr, ...] = (), scratch: int = 0) -> Tape:
    """The tape that works out `outputs`, given a number for each of the leaves in `inputs`.

    Between blocks, the caller may use `scratch` registers after the outputs.
    """
    outputs = lower(outputs)
    parts = walk(*outputs)
    varying = per_row(parts)
    constants = [expr for expr in parts if expr.op == "number"]
    prelude = [expr for expr in parts if expr.args and expr not in varying]
    body = _reading_in_fours([expr for expr in parts if expr in varying])
    columns = tuple(sorted({expr.value for expr in body if expr.op == "column"}))

    scalars = [*inputs, *constants, *prelude]
    offsets = {expr: -WIDEST * (k + 1) for k, expr in enumerate(scalars)}
    registers = max(_allocate(body, outputs, offsets), len(outputs) + scratch)
    column_index = {name: k for k, name in enumerate(columns)}

    def instruction(expr: Expr) -> list[int]:
        source = [column_index[expr.value]] if expr.op == "column" else []
        return [_OPCODES[expr.op], offsets[expr], *source, *(offsets[arg] for arg in expr.args)]

    copies = [
        [COPY, k * PITCH, offsets[expr]] for k, expr in enumerate(outputs) if offsets[expr] != k * PITCH
    ]
    bits = np.array([expr.value for expr in constants], dtype=float).view(np.int64).tolist()
    before = bits + _words(map(instruction, prelude))
    halved = registers in (_HALVED_TO_SUMMARISE if scratch else _HALVED_TO_SCAN)
    block = LONGEST_BLOCK // 2 if halved else LONGEST_BLOCK
    header = [len(inputs), len(constants), HEADER + len(before), WIDEST * len(scalars), block]
    words = header + before + _words([*map(instruction, body), *copies])
    space = WIDEST * len(scalars) + PITCH * (registers + 1)
    return Tape(np.array(words, dtype=np.int64), columns, len(outputs), space)


def _reading_in_fours(body: list[Expr]) -> list[Expr]:
    """The machine reads four neighbouring columns of a 2-D array at once, if they are asked for together."""
    reads = [expr for expr in body if expr.op == "column" and expr.value.endswith("]")]
    fours = {reads[k]: reads[k : k + 4] for k in range(0, len(reads), 4)}
    return list(dict.fromkeys(each for expr in body for each in fours.get(expr, (expr,))))


def _words(instructions: Iterable[list[int]]) -> list[int]:
    """Unused operands repeat the last, so that the machine may read all three."""
    return [word for given in instructions for word in given + given[-1:] * (-len(given) % INSTRUCTION)] + [
        STOP,
        0,
    ]


def _allocate(body: Sequence[Expr], outputs: Sequence[Expr], offsets: dict[Expr, int]) -> int:
    """Give each part a register, reusing the one freed last as it is still in the cache."""
    reserved = {expr: k * PITCH for k, expr in reversed(list(enumerate(outputs)))}
    last_user = {arg: expr for expr in body for arg in expr.args}
    free: list[int] = []
    count = len(outputs)
    for expr in body:
        if expr in reserved:
            offsets[expr] = reserved[expr]
        elif free:
            offsets[expr] = free.pop()
        else:
            offsets[expr] = count * PITCH
            count += 1
        # Freed only now: an operation that falls back to the C library reads its operands a second time.
        for arg in dict.fromkeys(expr.args):
            if last_user[arg] is expr and offsets[arg] >= 0 and arg not in reserved:
                free.append(offsets[arg])
    return count
