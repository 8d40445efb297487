"""`recta export`."""

from __future__ import annotations

import json

from recta.cli.parts import Arguments, Parser, add_json, add_saved_model
from recta.messages import say


def add_arguments(parser: Parser) -> None:
    add_saved_model(parser)
    add = parser.add_argument
    add("-o", "--output", required=True, metavar=say("FILE"), help=say("write .sql, .xlsx or .py"))
    add("--table", metavar=say("NAME"), help=say("the table that the SQL reads (default: data)"))
    add_json(parser)


def run(options: Arguments) -> None:
    from recta.api import calls
    from recta.cli.running import print_written
    from recta.data.writing import refuse_overwrite
    from recta.model.plan import inputs

    fit, path = calls.load_fit(options["model"]), options["output"]
    refuse_overwrite(path, [options["model"]])
    fit.export_model(path, table=options["table"])
    print_written(path)
    if options["json"]:
        print(json.dumps({"file": path, "columns": inputs(fit.fitted.model)}, indent=2))
