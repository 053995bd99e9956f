"""Two types for compiled code: `Lanes`, several doubles handled as one, and bare pointers.

Loops written on `Lanes` are vectorised by construction, with no alias checks or remainder loops, which
matters on curves of a few dozen points. Pointers carry no reference counts and no index wrapping.
Each function here builds one or two LLVM instructions and can be called from compiled code only.
"""

import operator
from collections.abc import Callable
from typing import Annotated, Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from fitline.kernels.compiler import primitive

WIDEST = 8  # tapes leave room for this many lanes, so that they run on any processor of a cluster
_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
WIDTH = WIDEST if "+avx512f" in _FEATURES else 4

_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)
_BITS = ir.VectorType(ir.IntType(64), WIDTH)
_INT32 = ir.IntType(32)
_POINTER = ir.DoubleType().as_pointer()


class _Vector(types.Type):
    pass


_lanes, _mask = _Vector("Lanes"), _Vector("Mask")
_floats, _ints = types.CPointer(types.float64), types.CPointer(types.int64)

Lanes: TypeAlias = Annotated[Any, _lanes]
Floats: TypeAlias = Annotated[Any, _floats]
Ints: TypeAlias = Annotated[Any, _ints]


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _DOUBLES if kind == _lanes else ir.VectorType(ir.IntType(1), WIDTH))


def _instruction(result: Any) -> Callable[[Callable[..., Any]], Any]:
    return lambda build: primitive(build, result, [None] * (build.__code__.co_argcount - 1))


def _shuffle(builder: Any, u: Any, v: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(u, v, ir.Constant(ir.VectorType(_INT32, len(order)), order))


def _spread(builder: Any, value: Any) -> Any:
    """A double in every lane; lanes as they are."""
    if isinstance(value.type, ir.VectorType):
        return value
    first = builder.insert_element(_DOUBLES(None), value, _INT32(0))
    return _shuffle(builder, first, first, [0] * WIDTH)


def _call(builder: Any, name: str, *values: Any) -> Any:
    kind = ir.FunctionType(_DOUBLES, [_DOUBLES] * len(values))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64")
    return builder.call(function, [_spread(builder, value) for value in values])


def _define_operator(symbol: Any, result: Any, build: Callable[..., Any]) -> None:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return build(builder, *(_spread(builder, arg) for arg in args))

    type_callable(symbol)(lambda context: lambda u, v: result if isinstance(u, _Vector) else None)
    lower_builtin(symbol, _Vector, _Vector)(lower)
    lower_builtin(symbol, _Vector, types.float64)(lower)


def _comparison(sign: str) -> Callable[..., Any]:
    compare = ir.IRBuilder.fcmp_unordered if sign == "!=" else ir.IRBuilder.fcmp_ordered
    return lambda builder, u, v: compare(builder, sign, u, v)


# The left operand is always lanes; the right may be lanes or a float.
for _symbol, _result, _build in [
    (operator.add, _lanes, ir.IRBuilder.fadd),
    (operator.sub, _lanes, ir.IRBuilder.fsub),
    (operator.mul, _lanes, ir.IRBuilder.fmul),
    (operator.truediv, _lanes, ir.IRBuilder.fdiv),
    (operator.lt, _mask, _comparison("<")),
    (operator.le, _mask, _comparison("<=")),
    (operator.gt, _mask, _comparison(">")),
    (operator.eq, _mask, _comparison("==")),
    (operator.ne, _mask, _comparison("!=")),
    (operator.or_, _mask, ir.IRBuilder.or_),
]:
    _define_operator(_symbol, _result, _build)

splat = _instruction(_lanes)(lambda builder, value: _spread(builder, value))
absolute = _instruction(_lanes)(lambda builder, u: _call(builder, "fabs", u))
square_root = _instruction(_lanes)(lambda builder, u: _call(builder, "sqrt", u))
nearest_whole = _instruction(_lanes)(lambda builder, u: _call(builder, "rint", u))
with_sign_of = _instruction(_lanes)(lambda builder, u, v: _call(builder, "copysign", u, v))
multiply_add = _instruction(_lanes)(lambda builder, u, v, w: _call(builder, "fmuladd", u, v, w))
# Rounded once on every processor, where `multiply_add` is so only if that is the fast way.
fused = _instruction(_lanes)(lambda builder, u, v, w: _call(builder, "fma", u, v, w))


@_instruction(_lanes)
def select(builder: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    return builder.select(mask, _spread(builder, chosen), _spread(builder, otherwise))


@_instruction(types.boolean)
def any_lane(builder: Any, mask: Any) -> Any:
    packed = builder.bitcast(mask, ir.IntType(WIDTH))
    return builder.icmp_unsigned("!=", packed, packed.type(0))


def _interleaved(builder: Any, u: Any, v: Any, run: int) -> list[Any]:
    """Runs of lanes from u and v by turns: the first run of each pair, and then the second."""
    order = [j + WIDTH * side + k for j in range(0, WIDTH, 2 * run) for side in (0, 1) for k in range(run)]
    return [_shuffle(builder, u, v, [k + shift for k in order]) for shift in (0, run)]


def _folded(builder: Any, u: Any, count: int) -> Any:
    """Add the upper half of the lanes to the lower until `count` are left."""
    while (half := u.type.count // 2) >= count:
        u = builder.fadd(*(_shuffle(builder, u, u, list(range(k, k + half))) for k in (0, half)))
    return u


@_instruction(types.float64)
def total(builder: Any, u: Any) -> Any:
    return builder.extract_element(_folded(builder, u, 1), _INT32(0))


@_instruction(types.none)
def add_totals(builder: Any, sums: Any, gain: Any, a: Any, b: Any, c: Any, d: Any) -> None:
    """To four neighbouring `sums`, add `gain` times the totals of a, b, c and d."""
    ab, cd = (builder.fadd(*_interleaved(builder, u, v, 1)) for u, v in ((a, b), (c, d)))
    totals = _folded(builder, builder.fadd(*_interleaved(builder, ab, cd, 2)), 4)
    gains, place = _spread(builder, gain), builder.bitcast(sums, totals.type.as_pointer())
    scaled = builder.fmul(totals, _shuffle(builder, gains, gains, [0] * 4))
    builder.store(builder.fadd(builder.load(place, align=1), scaled), place, align=1)


@_instruction(_lanes)
def polynomial(builder: Any, x: Any, coefficients: Any) -> Any:
    """Σ coefficients[k]·xᵏ by Estrin's scheme, whose chain of dependent steps is short."""
    terms = cgutils.unpack_tuple(builder, coefficients)
    while len(terms) > 1:
        pairs = [_call(builder, "fmuladd", terms[k + 1], x, terms[k]) for k in range(0, len(terms) - 1, 2)]
        terms, x = pairs + terms[2 * len(pairs) :], builder.fmul(x, x)
    return terms[0]


def _each(kind: Any, value: float) -> Any:
    return kind([value] * WIDTH)


@_instruction(_lanes)
def power_of_two(builder: Any, whole: Any) -> Any:
    """2^whole, from -1022 to 1023."""
    biased = builder.bitcast(builder.fadd(whole, _each(_DOUBLES, 2.0**52 + 1023)), _BITS)
    return builder.bitcast(builder.shl(biased, _each(_BITS, 52)), _DOUBLES)


@_instruction(_lanes)
def exponent(builder: Any, u: Any) -> Any:
    """floor(log2(u)) of a positive, normal number."""
    biased = builder.lshr(builder.bitcast(u, _BITS), _each(_BITS, 52))
    shifted = builder.bitcast(builder.or_(biased, _each(_BITS, (1023 + 52) << 52)), _DOUBLES)
    return builder.fsub(shifted, _each(_DOUBLES, 2.0**52 + 1023))


@_instruction(_lanes)
def mantissa(builder: Any, u: Any) -> Any:
    """u / 2^exponent(u)."""
    fraction = builder.and_(builder.bitcast(u, _BITS), _each(_BITS, 2**52 - 1))
    return builder.bitcast(builder.or_(fraction, _each(_BITS, 1023 << 52)), _DOUBLES)


@_instruction(_lanes)
def load(builder: Any, pointer: Any, index: Any) -> Any:
    return builder.load(builder.bitcast(builder.gep(pointer, [index]), _DOUBLES.as_pointer()), align=1)


@_instruction(types.none)
def store(builder: Any, pointer: Any, index: Any, value: Any) -> None:
    place = builder.bitcast(builder.gep(pointer, [index]), _DOUBLES.as_pointer())
    builder.store(_spread(builder, value), place, align=1)


@_instruction(_lanes)
def gather(builder: Any, address: Any, stride: Any) -> Any:
    """The doubles at `address`, `address + stride`, ..., counted in bytes."""
    gathered = _DOUBLES(None)
    for k in range(WIDTH):
        place = builder.add(address, builder.mul(stride, stride.type(k)))
        value = builder.load(builder.inttoptr(place, _POINTER), align=1)
        gathered = builder.insert_element(gathered, value, _INT32(k))
    return gathered


@_instruction(types.UniTuple(_lanes, 4))
def transposed(builder: Any, address: Any, stride: Any) -> Any:
    """The columns of the rows of four doubles at `address`, `address + stride`, ..."""
    places = [builder.add(address, builder.mul(stride, stride.type(k))) for k in range(WIDTH)]
    four = ir.VectorType(ir.DoubleType(), 4).as_pointer()
    rows = [builder.load(builder.inttoptr(place, four), align=1) for place in places]
    a, b, c, d = (_shuffle(builder, rows[k], rows[k - 4], list(range(WIDTH))) for k in range(4))
    pairs = zip(_interleaved(builder, a, c, 2), _interleaved(builder, b, d, 2), strict=True)
    return cgutils.pack_array(builder, [each for u, v in pairs for each in _interleaved(builder, u, v, 1)])


@_instruction(types.none)
def prefetch(builder: Any, address: Any) -> None:
    """Ask for memory that will be read soon. Any address is safe."""
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [builder.inttoptr(address, cgutils.voidptr_t), _INT32(0), _INT32(3), _INT32(1)])


floats_at = _instruction(_floats)(lambda builder, address: builder.inttoptr(address, _POINTER))
as_floats = _instruction(_floats)(lambda builder, ints: builder.bitcast(ints, _POINTER))
as_ints = _instruction(_ints)(lambda builder, floats: builder.bitcast(floats, ir.IntType(64).as_pointer()))
address_of = _instruction(types.int64)(lambda builder, start: builder.ptrtoint(start, ir.IntType(64)))


@intrinsic
def pointer(typing: Any, array: Any) -> Any:
    """An array's first element. Valid only while Python holds the array: use it on a kernel's arguments."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.make_array(array)(context, builder, args[0]).data

    return types.CPointer(array.dtype)(array), lower


@type_callable(operator.add)
def _type_advance(context: Any) -> Callable[..., Any]:
    return lambda start, count: (
        start if start in (_floats, _ints) and isinstance(count, types.Integer) else None
    )


@lower_builtin(operator.add, types.CPointer, types.Integer)
def _advance(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.gep(args[0], [args[1]])
