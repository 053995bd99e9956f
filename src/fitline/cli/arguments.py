"""Flags → the library's keyword options, and the checks that come before any work."""

import glob
import os
import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from fitline.errors import FitlineError

_DESCENT_FLAGS = ("learning_rate", "epochs", "momentum", "batch_size")
_EXAMPLES = {"start": "--start a=1.5", "fixed": "--fix b=2", "bounds": "--bound c=0: or --bound c=0:10"}


def options_from(flags: Mapping[str, Any]) -> dict[str, Any]:
    """The flags that were given, as keyword options."""
    options = {name: value for name, value in flags.items() if value not in (None, (), [])}
    for name in options.keys() & _EXAMPLES.keys():
        options[name] = dict(_assignment(name, text) for text in _listed_apart(options[name]))
    if options.pop("no_search", False):
        options["search"] = False
    return options


def _listed_apart(texts: Iterable[str]) -> Iterable[str]:
    """a=1,b=2 is two assignments, but a comma may also be part of a name: max(x, 1)=2."""
    for text in texts:
        parts = text.split(",")
        yield from parts if all(re.fullmatch(r"[^=]+=[^=]+", part) for part in parts) else [text]


def _assignment(option: str, text: str) -> tuple[str, Any]:
    name, _, value = (part.strip() for part in text.rpartition("="))
    if not name or not value or value.count(":") != (option == "bounds"):
        raise FitlineError(f'Cannot read "{text}". Write it as in {_EXAMPLES[option]}.')
    return name.strip("`"), tuple(end.strip() or None for end in value.split(":")) if ":" in value else value


def with_descent(options: dict[str, Any], watched: bool) -> dict[str, Any]:
    """The flags of gradient descent become its solver, which prints its cost if it is `watched`."""
    descent = {name: options[name] for name in _DESCENT_FLAGS if name in options}
    if not descent:
        return options
    from fitline.solvers.gradient_descent import GradientDescent

    solver = GradientDescent(**descent, on_epoch=_print_cost if watched else None)
    return {name: value for name, value in options.items() if name not in descent} | {"solver": solver}


def _print_cost(epoch: int, cost: float) -> None:
    print(f"epoch {epoch:>7}   cost {cost:.6g}", file=sys.stderr, flush=True)


def input_paths(file: str) -> list[Path]:
    """Every file that FILE may stand for. Standard input may be redirected from one."""
    if file == "-":
        return [Path("/dev/stdin")]
    name = os.path.expanduser(file)  # noqa: PTH111
    return [Path(match) for match in (name, *glob.glob(name, recursive=True))]  # noqa: PTH207


def check_targets(targets: Mapping[str, str | None], inputs: Iterable[Path]) -> None:
    """Refuse a file, named by its flag, that cannot be written or would replace an input or another."""
    from fitline.tables.writing import check_target

    flags: dict[Path, str] = {}
    for flag, target in targets.items():
        if target is None:
            continue
        check_target(target, inputs)
        if (other := flags.setdefault(Path(target).expanduser().resolve(), flag)) != flag:
            raise FitlineError(f"--{other} and --{flag} would both write {target}. Give each its own file.")
