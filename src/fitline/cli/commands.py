"""Each command's arguments and help. The work is imported only when it is asked for."""

import os
from typing import Annotated, Any

from typer import Argument, BadParameter, Context, Exit, Option, Typer

from fitline.errors import FitlineError

app = Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
_SEES_EXTRAS = {"allow_extra_args": True}  # so that _arguments can explain them


def _flag(metavar: str, help: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=help, show_default=False, callback=_refuse_empty)


def _refuse_empty(value: Any) -> Any:
    """An unset shell variable leaves an empty value."""
    if any(
        isinstance(each, str) and not each.strip() for each in (value if type(value) is list else [value])
    ):
        raise BadParameter("it is empty. Give a value, or leave the flag out.")
    return value


def _arguments(context: Context) -> dict[str, Any]:
    """The parsed arguments, unless the shell split them or they came in the wrong order."""
    given = context.params
    if context.args:
        raise FitlineError(
            f"There are too many arguments, from {context.args[0]!r}. Put quotes around a formula, a pattern "
            'and a name with spaces, as in "runs/*.csv" "y ~ x", and repeat a flag for each of its values.'
        )
    if "formula" in given and "~" in given["file"] and os.path.isfile(given["formula"]):  # noqa: PTH113
        raise FitlineError(f'The file comes before the formula: {given["formula"]} "{given["file"]}".')
    return given


Text = str | None
Texts = list[str] | None
Number = float | None
Whole = int | None

File = Annotated[
    str,
    Argument(
        metavar="FILE", help="CSV, TSV, text, gzip, xlsx or Parquet; a quoted glob; - for standard input."
    ),
]
Formula = Annotated[str, Argument(metavar="FORMULA", help='Such as "y ~ x + z" or "y ~ a*exp(-k*t) + c".')]
Loss = Annotated[
    Text,
    _flag(
        "L",
        "squared, logistic, poisson, huber, tukey, cauchy, absolute, quantile(0.9), or your own in y and f.",
    ),
]
Sigma = Annotated[Text, _flag("COL", "Known standard deviations.")]
Weights = Annotated[Text, _flag("COL", "Relative inverse variances.")]
Start = Annotated[Texts, _flag("a=1", "A starting value; none is needed. Repeatable.")]
Fixed = Annotated[Texts, _flag("b=2", "Hold a parameter at a value. Repeatable.", "--fix")]
Positive = Annotated[Text, _flag("CLASS", "The class whose probability is fitted.")]
LearningRate = Annotated[Number, _flag("R", "Use gradient descent, at this rate.")]
Threads = Annotated[Whole, _flag("N", "Threads to use. Default: all cores.")]
Sheet = Annotated[Text, _flag("NAME", "The sheet of a workbook.")]
Decimal = Annotated[Text, _flag("MARK", "The file's decimal mark: . or ,")]
DateOrder = Annotated[Text, _flag("ORDER", "How the file writes dates: dmy, mdy or ymd.")]
Plot = Annotated[Text, _flag("FILE", "Draw a plot: .png, .svg or .pdf.")]
Output = Annotated[Text, _flag("FILE", "Write the table: .csv, .tsv or .parquet.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object instead.")]


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"fitline {version('fitline')}")
        raise Exit


@app.callback(
    no_args_is_help=True, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
def fitline(
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Fit lines, curves and decision boundaries to tables, with no starting guesses.

    \b
    fitline fit houses.csv "price ~ area + district"
    fitline fit decay.csv "y ~ a*exp(-k*t) + c" --plot decay.png
    fitline fit balls.csv "ball ~ size + colour" --save balls.json
    fitline predict balls.json new.csv
    """


@app.command(context_settings=_SEES_EXTRAS)
def fit(
    context: Context,
    file: File,
    formula: Formula,
    loss: Loss = None,
    sigma: Sigma = None,
    weights: Weights = None,
    start: Start = None,
    bounds: Annotated[
        Texts, _flag("c=0:9", "Limits; either end may be left out. Repeatable.", "--bound")
    ] = None,
    fixed: Fixed = None,
    no_search: Annotated[bool, Option("--no-search", help="Keep to --start even if it fails.")] = False,
    l1: Annotated[Number, _flag("X", "The lasso penalty.")] = None,
    l2: Annotated[Number, _flag("X", "The ridge penalty.")] = None,
    positive: Positive = None,
    by: Annotated[Texts, _flag("COL", "Fit each group of rows by itself. Repeatable.")] = None,
    shared: Annotated[Texts, _flag("NAME", "A parameter common to all groups. Repeatable.")] = None,
    learning_rate: LearningRate = None,
    epochs: Annotated[Whole, _flag("N", "Use gradient descent, for this many epochs.")] = None,
    momentum: Annotated[Number, _flag("M", "Use gradient descent, with momentum such as 0.9.")] = None,
    batch_size: Annotated[Whole, _flag("N", "Use gradient descent, on batches of this many rows.")] = None,
    folds: Annotated[Whole, _flag("K", "Cross-validate in K folds.")] = None,
    intervals: Annotated[Text, _flag("METHOD", "wald (the default), profile or bootstrap.")] = None,
    derive: Annotated[Texts, _flag("EXPR", 'A function of the parameters: "log(2)/k". Repeatable.')] = None,
    solve: Annotated[list[float] | None, _flag("Y", "Find the x that gives Y. Repeatable.")] = None,
    threads: Threads = None,
    scheduler: Annotated[Text, _flag("ADDRESS", "Run on this Dask scheduler.")] = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    plot: Plot = None,
    plot_kind: Annotated[
        Text, _flag("KIND", "fit (the default), residuals, importance, learning, cost or rates.")
    ] = None,
    report: Annotated[Text, _flag("FILE", "Write a self-contained HTML report.")] = None,
    save: Annotated[Text, _flag("FILE", "Save the model as JSON, for predict.")] = None,
    output: Annotated[Text, _flag("FILE", "Write the parameters: .csv, .tsv or .parquet.")] = None,
    as_json: Json = False,
) -> None:
    """Fit a formula to a table.

    Exit status: 0 for a fit, 1 for no convergence, 2 for bad input.
    """
    from fitline.cli.fitting import fit_file

    raise Exit(0 if fit_file(**_arguments(context)) else 1)


@app.command(context_settings=_SEES_EXTRAS)
def predict(
    context: Context,
    model: Annotated[str, Argument(metavar="MODEL", help="A model that fit --save wrote.")],
    file: File,
    interval: Annotated[Text, _flag("KIND", "Add a 95% interval: confidence or prediction.")] = None,
    output: Output = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
) -> None:
    """Add a saved model's predictions to a table."""
    from fitline.cli.predicting import predict_file

    predict_file(**_arguments(context))


@app.command(context_settings=_SEES_EXTRAS)
def suggest(
    context: Context,
    file: File,
    formula: Annotated[str, Argument(metavar="FORMULA", help='The columns to relate: "y ~ x".')],
    sigma: Sigma = None,
    weights: Weights = None,
    threads: Threads = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    plot: Plot = None,
    output: Output = None,
    as_json: Json = False,
) -> None:
    """Rank the functions that might fit a table."""
    from fitline.cli.fitting import suggest_for_file

    suggest_for_file(**_arguments(context))


@app.command(context_settings=_SEES_EXTRAS)
def explain(
    context: Context,
    file: File,
    formula: Formula,
    loss: Loss = None,
    sigma: Sigma = None,
    weights: Weights = None,
    start: Start = None,
    fixed: Fixed = None,
    positive: Positive = None,
    learning_rate: LearningRate = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
) -> None:
    """Work through the mathematics of a fit, step by step."""
    from fitline.cli.fitting import explain_file

    explain_file(**_arguments(context))


@app.command()
def features(
    folder: Annotated[str, Argument(metavar="FOLDER", help="Pictures, in one subfolder for each class.")],
    output: Output = None,
) -> None:
    """Measure the size and colour of the object in each picture."""
    from fitline.cli.arguments import check_targets
    from fitline.cli.streams import send_table, warn
    from fitline.pictures import measure_folder

    check_targets({"output": output}, ())
    frame, skipped = measure_folder(folder)
    warn(skipped)
    send_table([frame], output, ())


@app.command()
def shapes() -> None:
    """List the named shapes, such as gaussian(x)."""
    from fitline.cli.streams import print_sections
    from fitline.display.layout import Line, Section
    from fitline.formula.shapes import SHAPES

    usage = Section("", [Line('Shapes add up: "y ~ gaussian(x) + gaussian(x) + line(x)"', "title")])
    listing = (
        Section(f"{name}(x)", [Line(shape.formula, "equation"), Line(shape.description, "quiet")])
        for name, shape in SHAPES.items()
    )
    print_sections([usage, *listing])
