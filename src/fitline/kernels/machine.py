"""The one compiled evaluator. It runs any tape over a block of rows, so a new formula compiles nothing.

A tape is an int64 array: a header, the constants, then instructions `(operation, result, a, b, c)`.
Operands are offsets into the registers. Offsets from zero up hold one value per row of the block, the
outputs first. Negative offsets hold what is the same on every row: the inputs (parameters, then
settings), the constants, and what the tape's prelude works out from those.
"""

import math
from typing import NamedTuple

from fitline.kernels.compiler import inlined, routine
from fitline.kernels.elementary import LARGEST_ANGLE, exp, log, log1p, sine, tanh, times
from fitline.kernels.simd import (
    WIDTH,
    Floats,
    Ints,
    Lanes,
    absolute,
    address_of,
    any_lane,
    as_floats,
    floats_at,
    gather,
    load,
    prefetch,
    select,
    splat,
    square_root,
    store,
    with_sign_of,
)

BLOCK = 128
PITCH = BLOCK + 8  # registers a power of two apart would compete for the same cache sets

INPUTS, CONSTANTS, PRELUDE, BODY, SCALAR_SPACE, HEADER = range(6)
INSTRUCTION = 5
SOURCE = 3  # a column is its address, then its strides in bytes from row to row and from curve to curve

OPERATIONS = (
    *("column", "copy", "add", "sub", "mul", "mul3", "muladd", "submul", "div", "exp", "log", "sin", "cos"),
    *("power", "log1p", "tanh", "sqrt", "abs", "sign", "min", "max", "lt", "le", "eq", "where"),
    *("pick", "expm1", "tan", "asin", "acos", "atan", "sinh", "erf"),
)
(COLUMN, COPY, ADD, SUB, MUL, MUL3, MULADD, SUBMUL, DIV, EXP, LOG, SIN, COS) = range(13)
(POWER, LOG1P, TANH, SQRT, ABS, SIGN, MIN, MAX, LT, LE, EQ, WHERE) = range(13, 25)
(PICK, EXPM1, TAN, ASIN, ACOS, ATAN, SINH, ERF) = range(25, 33)


class Machine(NamedTuple):
    tape: Ints
    registers: Floats
    sources: Ints
    curve: int  # which row of the columns that hold curves × points


@inlined
def boot(tape: Ints, workspace: Floats, sources: Ints, curve: int) -> Machine:
    aligned = (address_of(workspace + tape[SCALAR_SPACE]) + 63) & -64
    return Machine(tape, floats_at(aligned), sources, curve)


@inlined
def _operand(registers: Floats, offset: int, i: int) -> Lanes:
    """Rows i to i + 3 of a register. A scalar, at a negative offset, is read at 0 whatever the row."""
    return load(registers + offset, i & ~(offset >> 63))


@inlined
def _read_column(machine: Machine, index: int, first: int, count: int, out: Floats) -> None:
    source = machine.sources + SOURCE * index
    stride = source[1]
    address = source[0] + first * stride + machine.curve * source[2]
    whole = count & -WIDTH
    if stride == 8:
        for i in range(0, whole, WIDTH):
            store(out, i, load(floats_at(address), i))
    else:
        # Neighbouring columns of a 2-D array share cache lines, so each asks for a quarter of the next block.
        ahead = (BLOCK + (index & 3)) * stride
        for i in range(0, whole, WIDTH):
            prefetch(address + i * stride + ahead)
            store(out, i, gather(address + i * stride, stride))
    if whole < count:
        for i in range(whole, whole + WIDTH):
            out[i] = floats_at(address + (i if i < count else count - 1) * stride)[0]


@inlined
def _arithmetic(operation: int, out: Floats, r: Floats, operands: Ints, count: int) -> None:
    """Each has a loop of its own, as a branch inside would cost as much as the work."""
    a, b, c = operands[0], operands[1], operands[2]
    rows = range(0, count, WIDTH)
    if operation == COPY:
        for i in rows:
            store(out, i, _operand(r, a, i))
    elif operation == ADD:
        for i in rows:
            store(out, i, _operand(r, a, i) + _operand(r, b, i))
    elif operation == SUB:
        for i in rows:
            store(out, i, _operand(r, a, i) - _operand(r, b, i))
    elif operation == MUL:
        for i in rows:
            store(out, i, times(_operand(r, a, i), _operand(r, b, i)))
    elif operation == MUL3:
        for i in rows:
            store(out, i, times(times(_operand(r, a, i), _operand(r, b, i)), _operand(r, c, i)))
    elif operation == MULADD:
        for i in rows:
            store(out, i, times(_operand(r, a, i), _operand(r, b, i)) + _operand(r, c, i))
    elif operation == SUBMUL:
        for i in rows:
            store(out, i, times(_operand(r, a, i) - _operand(r, b, i), _operand(r, c, i)))
    else:
        for i in rows:
            store(out, i, _operand(r, a, i) / _operand(r, b, i))


@inlined
def _piecewise(operation: int, u: Lanes, v: Lanes, w: Lanes) -> Lanes:
    if operation == SQRT:
        return square_root(u)
    if operation == ABS:
        return absolute(u)
    if operation == SIGN:
        return select(absolute(u) > 0.0, with_sign_of(splat(1.0), u), u)
    if operation == MIN:
        return select((u < v) | (u != u), u, v)
    if operation == MAX:
        return select((u > v) | (u != u), u, v)
    if operation == WHERE:
        return select(u != 0.0, v, w)
    return select(u < v if operation == LT else u <= v if operation == LE else u == v, 1.0, 0.0)


@routine
def _functions(operation: int, out: Floats, r: Floats, operands: Ints, count: int) -> bool:
    """False if some row needs the C library: a huge angle, or a power of a negative number."""
    a, b, c = operands[0], operands[1], operands[2]
    if operation == EXP:
        for i in range(0, count, WIDTH):
            store(out, i, exp(_operand(r, a, i)))
        return True
    for i in range(0, count, WIDTH):
        u, v = _operand(r, a, i), _operand(r, b, i)
        if operation == LOG:
            value = log(u)
        elif operation <= COS:
            if any_lane(absolute(u) > LARGEST_ANGLE):
                return False
            value = sine(u, 0.0 if operation == SIN else 0.5)
        elif operation == POWER:  # the third operand is log(u), which the derivatives share
            if any_lane(u < 0.0):
                return False
            value = exp(times(v, _operand(r, c, i)))
        elif operation == LOG1P:
            value = log1p(u)
        elif operation == TANH:
            value = tanh(u)
        else:
            value = _piecewise(operation, u, v, _operand(r, c, i))
        store(out, i, value)
    return True


@inlined
def _library(operation: int, u: float, v: float) -> float:
    if operation == SIN:
        return math.sin(u)
    if operation == COS:
        return math.cos(u)
    if operation == POWER:
        return math.pow(u, v)
    if operation == EXPM1:
        return math.expm1(u)
    if operation == TAN:
        return math.tan(u)
    if operation == ASIN:
        return math.asin(u)
    if operation == ACOS:
        return math.acos(u)
    if operation == ATAN:
        return math.atan(u)
    return math.sinh(u) if operation == SINH else math.erf(u)


@inlined
def _one_at_a_time(operation: int, out: Floats, r: Floats, operands: Ints, count: int) -> None:
    a, b = operands[0], operands[1]
    for i in range((count + WIDTH - 1) & -WIDTH):
        u = r[a + (i & ~(a >> 63))]
        if operation == PICK:  # the parameter that a category's level selects; the baseline has none
            out[i] = r[-WIDTH * (int(u) + 1)] if u >= 0 else 0.0
        else:
            out[i] = _library(operation, u, r[b + (i & ~(b >> 63))])


@routine
def _execute(machine: Machine, code: Ints, length: int, first: int, count: int) -> None:
    registers = machine.registers
    for at in range(0, length * INSTRUCTION, INSTRUCTION):
        operation, out = code[at], registers + code[at + 1]
        if operation == COLUMN:
            _read_column(machine, code[at + 2], first, count, out)
        elif operation <= DIV:
            _arithmetic(operation, out, registers, code + (at + 2), count)
        elif operation >= PICK or not _functions(operation, out, registers, code + (at + 2), count):
            _one_at_a_time(operation, out, registers, code + (at + 2), count)


@routine
def set_inputs(machine: Machine, inputs: Floats) -> None:
    """Take new parameters and settings, and work out all that depends on them alone."""
    tape = machine.tape
    for k in range(tape[INPUTS]):
        store(machine.registers, -WIDTH * (k + 1), inputs[k])
    for k in range(tape[CONSTANTS]):
        store(machine.registers, -WIDTH * (tape[INPUTS] + k + 1), as_floats(tape)[HEADER + k])
    _execute(machine, tape + (HEADER + tape[CONSTANTS]), tape[PRELUDE], 0, WIDTH)


@inlined
def run_block(machine: Machine, first: int, count: int) -> None:
    """Fill the output registers for `count` rows. Spare lanes at the end repeat the last row."""
    tape = machine.tape
    body = tape + (HEADER + tape[CONSTANTS] + INSTRUCTION * tape[PRELUDE])
    _execute(machine, body, tape[BODY], first, count)
