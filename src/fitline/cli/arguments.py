"""Flags → the library's keyword options, and the checks that come before any work."""

import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from fitline.display.plot_choices import check_figure_name
from fitline.errors import FitlineError
from fitline.tables.files import paths_of
from fitline.tables.writing import check_table_name, check_target

_DESCENT_FLAGS = ("learning_rate", "epochs", "momentum", "batch_size")
_NAME_CHECKS = {"output": check_table_name, "plot": check_figure_name}
_EXAMPLES = {"start": "--start a=1.5", "fixed": "--fix b=2", "bounds": "--bound c=0: or --bound c=0:10"}


def options_from(flags: Mapping[str, Any]) -> dict[str, Any]:
    """The flags that were given, as keyword options."""
    options = {name: value for name, value in flags.items() if value not in (None, (), [])}
    for name in options.keys() & _EXAMPLES.keys():
        options[name] = _assignments(name, options[name])
    if "shared" in options:
        options["shared"] = [name for text in options["shared"] for name in _names_in(text)]
    if options.pop("no_search", False):
        options["search"] = False
    return options


def _names_in(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    return names if all(name.isidentifier() for name in names) else [text]


def _assignments(option: str, texts: Iterable[str]) -> dict[str, Any]:
    """A name may come twice only to give each end of a bound."""
    values: dict[str, Any] = {}
    for name, value in (_assignment(option, text) for text in _listed_apart(texts)):
        earlier = values.get(name, value)
        if option == "bounds" and not any(all(ends) for ends in zip(earlier, value, strict=True)):
            value = tuple(first or second for first, second in zip(earlier, value, strict=True))
        elif earlier != value:
            raise FitlineError(f"{_EXAMPLES[option].split()[0]} gives {name} twice. Keep one of the two.")
        values[name] = value
    return values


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
    return [Path("/dev/stdin")] if file == "-" else paths_of(file)


def check_targets(targets: Mapping[str, str | None], inputs: Sequence[Path]) -> None:
    """Refuse a file, named by its flag, that cannot be written or would replace an input or another."""
    flags: dict[Path, str] = {}
    for flag, target in targets.items():
        if target is None:
            continue
        if target == "-":
            raise FitlineError(f"--{flag} writes a file, not standard output. Give a file name.")
        check_target(target, inputs)
        place = Path(os.path.expanduser(target)).resolve()  # noqa: PTH111 (Path's raises for an unknown user)
        if (other := flags.setdefault(place, flag)) != flag:
            raise FitlineError(f"--{other} and --{flag} would both write {target}. Give each its own file.")
        if flag in _NAME_CHECKS:
            _NAME_CHECKS[flag](target)
        if flag == "report" and Path(target).suffix.lower() not in ("", ".html", ".htm"):
            raise FitlineError(
                f"Cannot write the report as {target}: it is a web page. End the name in .html."
            )
