"""The one compiled evaluator. It runs any tape over a block of rows, so a new formula compiles nothing.

A tape is an int64 array: a header, the constants, then two lists of instructions (the prelude and the
body), each `(operation, result, a, b, c)`.
Operands are offsets into the registers. Offsets from zero up hold one value per row of the block, the
outputs first. Negative offsets hold what is the same on every row: the inputs (parameters, then
settings), the constants, and what the tape's prelude works out from those.
"""

import math
from typing import NamedTuple

from fitline.kernels.compiler import inlined, routine
from fitline.kernels.elementary import LARGEST_ANGLE, exp, log, log1p, sine, tanh, times
from fitline.kernels.simd import (
    WIDEST,
    WIDTH,
    Floats,
    Ints,
    Lanes,
    absolute,
    address_of,
    any_lane,
    as_floats,
    as_ints,
    floats_at,
    gather,
    load,
    multiply_add,
    prefetch,
    select,
    splat,
    square_root,
    store,
    transposed,
    with_sign_of,
)

LONGEST_BLOCK = 128
PITCH = LONGEST_BLOCK + WIDEST  # registers a power of two apart would compete for the same cache sets

INPUTS, CONSTANTS, BODY, SCALAR_SPACE, BLOCK_ROWS, HEADER = range(6)
INSTRUCTION = 5
SOURCE = 3  # a column is its address, then its strides in bytes from row to row and from curve to curve

OPERATIONS = (
    *("column", "copy", "add", "sub", "mul", "mul3", "muladd", "submul", "div", "exp", "log", "sin", "cos"),
    *("power", "log1p", "tanh", "sqrt", "abs", "sign", "min", "max", "lt", "le", "eq", "where"),
    *("pick", "expm1", "tan", "asin", "acos", "atan", "sinh", "erf", "combine", "stop"),
)
(COLUMN, COPY, ADD, SUB, MUL, MUL3, MULADD, SUBMUL, DIV, EXP, LOG, SIN, COS) = range(13)
(POWER, LOG1P, TANH, SQRT, ABS, SIGN, MIN, MAX, LT, LE, EQ, WHERE) = range(13, 25)
(PICK, EXPM1, TAN, ASIN, ACOS, ATAN, SINH, ERF, COMBINE, STOP) = range(25, 35)


class Machine(NamedTuple):
    tape: Ints
    registers: Floats
    sources: Ints
    curve: int  # which row of the columns that hold curves × points
    ahead: Ints  # the next address to prefetch, and where to stop


@inlined
def boot(tape: Ints, workspace: Floats, sources: Ints, curve: int) -> Machine:
    ahead = as_ints(workspace)
    ahead[0] = ahead[1] = 0
    aligned = (address_of(workspace + (2 + tape[SCALAR_SPACE])) + 63) & -64
    return Machine(tape, floats_at(aligned), sources, curve, ahead)


@inlined
def share_ahead(machine: Machine, per_row: int) -> int:
    """Where a loop over the block should prefetch, at `per_row` bytes a row.

    The processor foresees plain columns by itself, but not a wide 2-D array read four columns at a
    time. Its next block is shared out among this block's loops: asked for at once, it would stall them.
    """
    ahead, share = machine.ahead, per_row * machine.tape[BLOCK_ROWS]
    if ahead[0] >= ahead[1]:
        return address_of(ahead)
    ahead[0] += share
    return ahead[0] - share


@inlined
def prefetch_lanes(ahead: int, per_row: int, i: int) -> None:
    """The share of the lanes from row i. Four rows never have more than one line of the cache."""
    for k in range(0, WIDTH, 4):
        prefetch(ahead + per_row * (i + k))


@inlined
def _operand(registers: Floats, offset: int, i: int) -> Lanes:
    """The lanes of a register from row i. A scalar, at a negative offset, is read at 0 whatever the row."""
    return load(registers + offset, i & ~(offset >> 63))


@inlined
def _are_neighbours(machine: Machine, code: Ints) -> bool:
    """Whether four instructions in a row read columns that lie side by side in memory."""
    source = machine.sources + SOURCE * code[2]
    for k in range(1, 4):
        if code[k * INSTRUCTION] != COLUMN:
            return False
        other = machine.sources + SOURCE * code[k * INSTRUCTION + 2]
        if other[0] != source[0] + 8 * k or other[1] != source[1] or other[2] != source[2]:
            return False
    return True


@routine
def _read_columns(machine: Machine, code: Ints, first: int, count: int) -> int:
    """Read (column - centre)·scale, for four instructions if that is quicker. Returns how many."""
    r, source = machine.registers, machine.sources + SOURCE * code[2]
    stride = source[1]
    address = source[0] + first * stride + machine.curve * source[2]
    out, centre, scale = r + code[1], load(r, code[3]), load(r, code[4])
    whole = count & -WIDTH
    if stride == 8:
        for i in range(0, whole, WIDTH):
            store(out, i, (load(floats_at(address), i) - centre) * scale)
    elif whole == count and _are_neighbours(machine, code):
        if machine.ahead[1] < address + (count + 1) * stride:
            machine.ahead[0], machine.ahead[1] = address + count * stride, address + 2 * count * stride
        ahead = share_ahead(machine, 16)
        b, c, d = code + INSTRUCTION, code + 2 * INSTRUCTION, code + 3 * INSTRUCTION
        outs = r + b[1], r + c[1], r + d[1]
        centres, scales = (
            (load(r, b[3]), load(r, c[3]), load(r, d[3])),
            (load(r, b[4]), load(r, c[4]), load(r, d[4])),
        )
        for i in range(0, count, WIDTH):
            prefetch_lanes(ahead, 16, i)
            cells = transposed(address + i * stride, stride)
            store(out, i, (cells[0] - centre) * scale)
            store(outs[0], i, (cells[1] - centres[0]) * scales[0])
            store(outs[1], i, (cells[2] - centres[1]) * scales[1])
            store(outs[2], i, (cells[3] - centres[2]) * scales[2])
        return 4
    else:
        for i in range(0, whole, WIDTH):
            store(out, i, (gather(address + i * stride, stride) - centre) * scale)
    if whole < count:
        for i in range(whole, whole + WIDTH):
            out[i] = (floats_at(address + (i if i < count else count - 1) * stride)[0] - r[code[3]]) * r[
                code[4]
            ]
    return 1


@inlined
def _combine(out: Floats, r: Floats, operands: Ints, count: int, ahead: int) -> None:
    """The first operand, plus four products of a parameter and a register."""
    p, q, s, t = load(r, operands[1]), load(r, operands[3]), load(r, operands[5]), load(r, operands[7])
    start, a, b, c, d = operands[0], r + operands[2], r + operands[4], r + operands[6], r + operands[8]
    for i in range(0, count, WIDTH):
        prefetch_lanes(ahead, 10, i)
        total = multiply_add(q, load(b, i), multiply_add(p, load(a, i), _operand(r, start, i)))
        store(out, i, multiply_add(t, load(d, i), multiply_add(s, load(c, i), total)))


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
            out[i] = r[-WIDEST * (int(u) + 1)] if u >= 0 else 0.0
        else:
            out[i] = _library(operation, u, r[b + (i & ~(b >> 63))])


@routine
def _execute(machine: Machine, code: Ints, first: int, count: int) -> None:
    registers = machine.registers
    while code[0] != STOP:
        operation, out, length = code[0], registers + code[1], 1
        if operation == COLUMN:
            length = _read_columns(machine, code, first, count)
        elif operation <= DIV:
            _arithmetic(operation, out, registers, code + 2, count)
        elif operation == COMBINE:
            _combine(out, registers, code + 2, count, share_ahead(machine, 10))
            length = 3
        elif operation >= PICK or not _functions(operation, out, registers, code + 2, count):
            _one_at_a_time(operation, out, registers, code + 2, count)
        code = code + length * INSTRUCTION


@routine
def set_inputs(machine: Machine, inputs: Floats) -> None:
    """Take new parameters and settings, and work out all that depends on them alone."""
    tape = machine.tape
    for k in range(tape[INPUTS]):
        store(machine.registers, -WIDEST * (k + 1), inputs[k])
    for k in range(tape[CONSTANTS]):
        store(machine.registers, -WIDEST * (tape[INPUTS] + k + 1), as_floats(tape)[HEADER + k])
    _execute(machine, tape + (HEADER + tape[CONSTANTS]), 0, WIDTH)


@inlined
def run_block(machine: Machine, first: int, stop: int) -> int:
    """Fill the output registers for some rows, and return how many. Spare lanes repeat the last row."""
    count = machine.tape[BLOCK_ROWS] if first + machine.tape[BLOCK_ROWS] < stop else stop - first
    _execute(machine, machine.tape + machine.tape[BODY], first, count)
    return count


@routine
def copy_rows(register: Floats, count: int, out: Floats) -> None:
    for i in range(0, count & -WIDTH, WIDTH):
        store(out, i, load(register, i))
    for i in range(count & -WIDTH, count):
        out[i] = register[i]
