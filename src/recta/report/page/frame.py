"""What every page has around its content: the head, the styles and the footer."""

from __future__ import annotations

from base64 import b64encode
from hashlib import sha256
from typing import Any

from jinja2 import Environment, FunctionLoader
from markupsafe import Markup

import recta
from recta.messages import language, printable, say
from recta.report.markup import asset, command_line, prose


def rendered(template: str, script: str = "", **content: Any) -> str:
    environment = Environment(
        loader=FunctionLoader(asset), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "prose": lambda text: Markup(prose(text)),
        "command": lambda text: Markup(command_line(text)),
        "printable": printable,
    }
    style = asset("parts.css") + asset("page.css")
    return environment.get_template(template).render(
        lang=language(),
        policy=(
            f"default-src 'none'; img-src data:; style-src {_digest(style)}; "
            f"script-src {_digest(script)}; base-uri 'none'; form-action 'none'"
        ),
        style=style,
        script=script,
        footer=say("Made with recta {version}.", version=recta.__version__),
        **content,
    )


def _digest(text: str) -> str:
    """How a Content-Security-Policy names the one style sheet or script that it allows."""
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
