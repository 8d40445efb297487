"""The report of a score: what the terminal says, and its charts."""

from __future__ import annotations

from base64 import b64encode
from pathlib import PurePath

from recta.fitting.scoring.score import Scored
from recta.messages import printable, say
from recta.report.charts.figures import as_svg
from recta.report.charts.scoring import panels
from recta.report.charts.style import short
from recta.report.markup import HtmlScreen
from recta.report.page.frame import rendered
from recta.report.scoring import show_score


def score_page(scored: Scored) -> str:
    screen, target = HtmlScreen(), short(scored.fitted.model.target_scale.label, 80)
    show_score(screen, scored, full=True)
    return rendered(
        "score.html",
        title=say("How the model of {target} does on new rows", target=target),
        subtitle=printable(PurePath(scored.origin.name).name),
        text=str(screen),
        charts=[(panel, b64encode(as_svg(panel)).decode()) for panel in panels(scored)],
    )
