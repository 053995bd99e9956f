"""How kernels are compiled, and where the machine code is kept between runs."""

import inspect
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast, get_type_hints

import numba
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.core.ccallback import CFunc
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.extending import lower_builtin, register_jitable, type_callable
from platformdirs import user_cache_path

F = TypeVar("F", bound=Callable[..., Any])

# No fastmath: it would delete NaN checks and break compensated sums.
# Kernels allocate nothing, so they go without Numba's runtime and its reference counts.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "forceinline": True}
_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean, type(None): types.none}
_CACHE = Path(numba.config.CACHE_DIR or user_cache_path("fitline"))


def inlined(function: F) -> F:
    """A small function that is merged into the compiled code that calls it."""
    return cast(F, register_jitable(**_OPTIONS)(function))


def routine(function: F) -> F:
    """A large function that compiled code calls by address. Its annotations give its signature.

    Numba would otherwise optimise it again inside every caller, which triples the first run's wait.
    """
    *arguments, result = map(_numba_type, get_type_hints(function, include_extras=True).values())
    compiled = CFunc(function, (tuple(arguments), result), locals={}, options=_OPTIONS)
    _keep_on_disk(compiled, function)
    # Loops on lanes are vectorised already; LLVM's further efforts cost seconds and gain nothing.
    with _configured(LOOP_VECTORIZE=0):
        compiled.compile()
    symbol = f"{function.__module__}.{function.__name__}"
    binding.add_symbol(symbol, compiled.address)

    def call(builder: Any, *args: Any) -> Any:
        kind = ir.FunctionType(cpu_target.target_context.get_value_type(result), [arg.type for arg in args])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, symbol), args)

    stub = primitive(call, result, arguments)
    stub.__module__, stub.machine_code = function.__module__, compiled
    return cast(F, stub)


def primitive(build: Callable[..., Any], result: Any, arguments: Sequence[Any]) -> Any:
    """Make `build(builder, *values)`, which emits LLVM instructions, callable from compiled code.

    An argument whose type is given as None may have any.
    """

    def stub(*args: Any) -> None:
        raise TypeError("this can be called from compiled code only")

    def typer(*given: Any) -> Any:
        return result(*(wanted or kind for wanted, kind in zip(arguments, given, strict=True)))

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        built = build(builder, *args)
        return context.get_dummy_value() if result == types.none else built

    positions = [inspect.Parameter(f"x{k}", inspect.Parameter.POSITIONAL_ONLY) for k in range(len(arguments))]
    vars(typer)["pysig"] = inspect.Signature(positions)
    type_callable(stub)(lambda context: typer)
    lower_builtin(stub, types.VarArg(types.Any))(lower)
    stub.__module__ = build.__module__
    return stub


def kernel(function: F) -> F:
    """A function that Python calls. It runs without the GIL and is compiled on first use."""
    compiled = numba.njit(nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    _keep_on_disk(compiled, function)
    return cast(F, compiled)


def _numba_type(hint: Any) -> Any:
    if hasattr(hint, "_fields"):
        fields = get_type_hints(hint, include_extras=True).values()
        return types.BaseTuple.from_types([_numba_type(field) for field in fields], hint)
    return _SCALARS.get(hint) or hint.__metadata__[0]


class _DiskCache(FunctionCache):
    """Numba's own first imports all that it could ever compile, half a second that loading does not need."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            if (found := self._load_overload(signature, context)) is not None:
                return found
        _announce()
        context.refresh()
        return None


@cache
def _announce() -> None:
    print("fitline: compiling once for this machine; later runs start at once.", file=sys.stderr)


def _keep_on_disk(compiled: Any, function: Callable[..., Any]) -> None:
    # Numba notices a change in a function's own file only; the folder's name covers its callees.
    # If nowhere is writable it raises RuntimeError, and each process compiles for itself.
    with _configured(CACHE_DIR=str(_CACHE / _stamp(function.__module__))), suppress(RuntimeError):
        compiled._cache = _DiskCache(function)


@contextmanager
def _configured(**settings: Any) -> Iterator[None]:
    """Change Numba's settings, leaving the user's own compiled code untouched."""
    config = vars(numba.config)
    with global_compiler_lock:
        before = {name: config[name] for name in settings}
        config.update(settings)
        try:
            yield
        finally:
            config.update(before)


@cache
def _stamp(module_name: str) -> str:
    """A checksum of a module's source, and of each module of ours that it takes a function from."""
    module = sys.modules[module_name]
    homes = {
        value.__module__
        for value in vars(module).values()
        if callable(value) and not inspect.isclass(value) and getattr(value, "__module__", None)
    }
    callees = sorted(home for home in homes - {module_name} if home.startswith("fitline."))
    source = Path(inspect.getfile(module)).read_bytes()
    return f"{zlib.crc32(source + ''.join(map(_stamp, callees)).encode()):08x}"
