"""The commands that fit a table: `fit`, `suggest` and `explain`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import fitline
from fitline.cli.answers import ESTIMATE_TITLES, Answers, Questions, further_sections, json_of
from fitline.cli.arguments import check_targets, input_paths, options_from, with_descent
from fitline.cli.streams import gathered_warnings, print_json, print_sections, send_table, warn
from fitline.display.layout import Grid, Section, as_text
from fitline.display.plot_choices import check_kind
from fitline.display.summary import summary_of
from fitline.errors import FitlineError, FormulaError

if TYPE_CHECKING:
    from fitline.many import FitTable


class Files:
    """The files that a command is to write, checked before any work."""

    def __init__(self, file: str, plot_kind: str | None = None, **targets: str | None) -> None:
        if plot_kind is not None and targets["plot"] is None:
            raise FitlineError("--plot-kind chooses what --plot draws. Add --plot out.png.")
        self.inputs: list[Path] = input_paths(file)
        self.targets, self.plot_kind = targets, plot_kind
        check_targets(targets, self.inputs)
        if plot_kind is not None:
            check_kind(plot_kind)

    def write(self, result: Any) -> None:
        if plot := self.targets["plot"]:
            from fitline.display.plots import save_figure

            save_figure(result.plot(self.plot_kind) if self.plot_kind else result.plot(), plot, self.inputs)
        if report := self.targets.get("report"):
            result.report(report)
        if save := self.targets.get("save"):
            result.save(save)
        if output := self.targets["output"]:
            send_table([result.to_frame()], output, self.inputs)


def fit_file(
    file: str,
    formula: str,
    derive: Sequence[str] | None,
    solve: Sequence[float] | None,
    as_json: bool,
    **flags: Any,
) -> bool:
    """Whether the fit converged. Files are written first, so that a closed pipe loses none."""
    written = {name: flags.pop(name) for name in ("plot", "plot_kind", "report", "save", "output")}
    options, questions = options_from(flags), Questions(derive or (), solve or ())
    if "by" in options:
        if single := [name for name in ("plot_kind", "report", "save") if written[name] is not None]:
            flag = single[0].replace("_", "-")
            raise FitlineError(
                f"--{flag} is for one fit, and --by makes many. Use --output, --json or --plot."
            )
        return _fit_groups(
            file, formula, with_descent(options, False), questions, Files(file, **written), as_json
        )
    if "shared" in options:
        raise FitlineError("--shared names a parameter that groups have in common. Add --by COLUMN.")
    files = Files(file, **written)
    with gathered_warnings() as messages:
        fit = fitline.fit(formula, file, **with_descent(options, True))
        answers = questions.put_to(fit)
        files.write(fit)
    if as_json:
        warn(messages)
        print_json(json_of(fit, answers))
    else:
        sections = [*summary_of(fit._record), *further_sections(fit, answers)]
        warn(messages, as_text(sections[:1]))
        print_sections(sections)
    return fit.converged


def _fit_groups(
    file: str, formula: str, options: dict[str, Any], questions: Questions, files: Files, as_json: bool
) -> bool:
    with gathered_warnings() as messages:
        table = fitline.fit_many(formula, file, **options)
        answers = _answers_by_group(table, questions, messages) if any(questions) else {}
        files.write(table)
    warn(messages, "" if as_json else str(table))
    if as_json:
        by_group = [{"key": key, **found._asdict()} for key, found in answers.items()]
        print_json(table.to_dict() | {"answers": by_group})
    else:
        sections = table._sections()
        if rows := [(str(key), *row) for key, found in answers.items() for row in found.rows(table[key])]:
            sections.append(Section("Answers", [Grid(("group", "quantity", *ESTIMATE_TITLES), rows)]))
        print_sections(sections)
    return bool(table.converged.all())


def _answers_by_group(table: "FitTable", questions: Questions, missed: list[str]) -> dict[Any, Answers]:
    """What a group cannot answer adds to `missed`, and stops nothing."""

    def note_miss(key: Any, error: FitlineError) -> None:
        if isinstance(error, FormulaError):
            raise error
        missed.append(f"{key}: {error}")

    pairs = zip(table.keys, table.converged, strict=True)
    return {
        key: questions.put_to(table[key], partial(note_miss, key)) for key, converged in pairs if converged
    }


def suggest_for_file(
    file: str, formula: str, plot: str | None, output: str | None, as_json: bool, **flags: Any
) -> None:
    files = Files(file, plot=plot, output=output)
    with gathered_warnings() as messages:
        ranking = fitline.suggest(formula, file, **options_from(flags))
        files.write(ranking)
    warn(messages, "" if as_json else str(ranking))
    if as_json:
        print_json(ranking.to_dict())
    else:
        print_sections(ranking._sections())


def explain_file(file: str, formula: str, **flags: Any) -> None:
    with gathered_warnings() as messages:
        explanation = fitline.explain(formula, file, **options_from(flags))
    warn(messages)
    print_sections(explanation._sections())
