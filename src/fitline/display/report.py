"""A fit as one HTML file that needs no network."""

import base64
import io
import warnings
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined
from matplotlib import style
from matplotlib.figure import Figure

from fitline.display.explanation import explanation_of
from fitline.display.plots.figures import private_figure
from fitline.display.plots.kinds import DRAW
from fitline.display.plots.replay import replay_of
from fitline.display.plots.scene import Scene
from fitline.display.summary import summary_html
from fitline.fitting.training import Training
from fitline.inference.record import Record
from fitline.tables.writing import replacing

# The browser draws the text, so that it can be in any script.
_STYLE: list[Any] = ["default", {"svg.fonttype": "none", "svg.hashsalt": "fitline"}]


def write_report(record: Record, training: Training, path: str | PathLike[str]) -> None:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    template = environment.from_string((files("fitline.display") / "report.html").read_text("utf-8"))
    with replacing(Path(path), training.task.dataset.paths) as draft:
        page = template.render(
            title=record.formula.text,
            summary=summary_html(record),
            explanation=explanation_of(training.checked())._repr_html_(),
            **_pictures(Scene(record, training)),
        )
        draft.write_text(page, "utf-8")


def _pictures(scene: Scene) -> dict[str, Any]:
    several_columns = len(scene.numbers) + len(scene.categories) > 1
    with style.context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        plots = {}
        for kind in ["fit", "residuals"] + ["importance"] * several_columns:
            figure = private_figure()
            DRAW[kind](scene, figure)
            plots[kind] = _as_address(figure)
        replay = replay_of(scene)
        return {"plots": plots, "replay": replay, "backdrop": _as_address(replay.figure)}


def _as_address(figure: Figure) -> str:
    drawing = io.BytesIO()
    figure.savefig(drawing, format="svg", dpi=150, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(drawing.getvalue()).decode()
