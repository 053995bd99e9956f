"""A fit as one HTML file that needs no network."""

import base64
import io
import warnings
from importlib.resources import files
from os import PathLike
from pathlib import Path

import matplotlib
from jinja2 import Environment, StrictUndefined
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

# The browser draws the text, in any script; and a user's setting must not crop the replay's backdrop.
_SVG = {"svg.fonttype": "none", "svg.hashsalt": "fitline", "svg.image_inline": True, "savefig.bbox": None}


def write_report(record: Record, training: Training, path: str | PathLike[str]) -> None:
    with replacing(Path(path), training.task.dataset.paths) as draft, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        explanation = explanation_of(training.checked())._repr_html_()
        scene, pictures = Scene(record, training), {}
        for kind in ("fit", "residuals", "importance")[
            : 2 + (len(scene.numbers) + len(scene.categories) > 1)
        ]:
            figure = private_figure()
            DRAW[kind](scene, figure)
            pictures[kind] = _as_address(figure)
        replay = replay_of(scene)
        environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
        template = environment.from_string((files(__package__) / "report.html").read_text("utf-8"))
        page = template.render(
            title=record.formula.text,
            summary=summary_html(record),
            pictures=pictures,
            replay=replay,
            backdrop=_as_address(replay.figure),
            explanation=explanation,
        )
        draft.write_text(page, "utf-8")


def _as_address(figure: Figure) -> str:
    drawing = io.BytesIO()
    with matplotlib.rc_context(_SVG):  # type: ignore[arg-type]
        figure.savefig(drawing, format="svg", dpi=150, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(drawing.getvalue()).decode()
