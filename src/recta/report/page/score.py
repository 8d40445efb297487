"""The report of a score: what the terminal says, and its charts."""

from __future__ import annotations

from base64 import b64encode
from pathlib import PurePath

from jinja2 import Environment

import recta
from recta.fitting.scoring.score import Scored
from recta.messages import language, printable, say
from recta.report.charts.figures import as_svg
from recta.report.charts.scoring import panels
from recta.report.charts.style import short
from recta.report.markup import HtmlScreen, asset
from recta.report.scoring import show_score


def score_page(scored: Scored) -> str:
    screen, target = HtmlScreen(), short(scored.fitted.model.target_scale.label, 80)
    show_score(screen, scored, full=True)
    environment = Environment(autoescape=True, trim_blocks=True)
    return environment.from_string(asset("score.html")).render(
        lang=language(),
        title=say("How the model of {target} does on new rows", target=target),
        source=printable(PurePath(scored.origin.name).name),
        style=asset("parts.css") + asset("page.css"),
        text=str(screen),
        charts=[(panel, b64encode(as_svg(panel)).decode()) for panel in panels(scored)],
        footer=say("Made with recta {version}.", version=recta.__version__),
    )
