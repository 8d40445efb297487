"""The arguments that several commands share."""

from __future__ import annotations

import argparse
from collections.abc import Mapping, Sequence
from typing import Any

from recta.data.read_options import ReadOptions
from recta.errors import RectaError
from recta.messages import Message, say
from recta.model.options import FitOptions
from recta.options import Option, flag
from recta.passes.run_options import RunOptions

Parser = argparse.ArgumentParser
#: What was typed, by the name of each argument.
Arguments = dict[str, Any]


class Once(argparse.Action):
    """For an option that looks as if it could be repeated, as -x can."""

    def __call__(self, parser: Parser, options: Any, value: Any, flag: str | None = None) -> None:
        if getattr(options, self.dest) not in (None, value):
            raise RectaError("{option} takes one column, and was given two.", option=flag)
        setattr(options, self.dest, value)


def section(parser: Parser, title: str) -> Any:
    """The part of the help with this heading."""
    found = (group for group in parser._action_groups if group.title == title)
    return next(found, None) or parser.add_argument_group(title)


def put_first(parser: Parser, flags: Sequence[str]) -> None:
    """Lists these options straight after the arguments, ahead of all the other sections."""
    everyday = parser.add_argument_group(say("everyday options"))
    for action in (parser._option_string_actions[name] for name in flags):
        for group in parser._action_groups:
            if action in group._group_actions:
                group._group_actions.remove(action)
        everyday._group_actions.append(action)
    arguments, general, *others, _ = parser._action_groups
    parser._action_groups[:] = [arguments, everyday, *others, general]


def add_declared(
    parser: Parser, declared: Mapping[str, Option], heading: Message | None = None
) -> None:
    for name, option in declared.items():
        group = section(parser, str(option.group or heading))
        settings: dict[str, Any] = {"action": "store_const", "const": True}
        if option.value is not None:
            action = "append" if option.repeats else "store" if option.column is None else Once
            settings = {"action": action, "type": option.parse, "metavar": str(option.value)}
        group.add_argument(flag(name), help=str(option.help).replace("%", "%%"), **settings)


def add_data(parser: Parser, **settings: Any) -> None:
    about = say("a file, folder or glob; - for standard input; or houses, diabetes or diabetes-raw")
    parser.add_argument("data", metavar=say("DATA"), help=about, **settings)


def add_model_of_data(parser: Parser) -> None:
    add_data(parser)
    parser.add_argument(
        "formula", nargs="?", metavar=say("FORMULA"), help=say('such as "price ~ m2 + log(age)"')
    )
    parser.add_argument(
        "-y", action=Once, metavar=say("COLUMN"), help=say("the target, instead of a formula")
    )
    parser.add_argument(
        "-x",
        action="append",
        metavar=say("COLUMN"),
        help=say("a predictor; repeat it for more (default: every usable column)"),
    )
    section(parser, say("method")).add_argument(
        "--no-intercept", dest="intercept", action="store_false", help=say("fit through the origin")
    )


def add_saved_model(parser: Parser, **settings: Any) -> None:
    parser.add_argument(
        "model", metavar=say("MODEL"), help=say("a file from `recta fit --save`"), **settings
    )


def add_json(parser: Parser) -> None:
    parser.add_argument("--json", action="store_true", help=say("print JSON, at full precision"))


def add_output(parser: Parser) -> Any:
    group = section(parser, say("output"))
    add_json(group)
    group.add_argument("--full", action="store_true", help=say("list everything, however long"))
    return group


def add_fitting(parser: Parser, with_questions: bool = True) -> None:
    unasked = {} if with_questions else FitOptions.questions()
    add_declared(parser, {n: one for n, one in FitOptions.keywords().items() if n not in unasked})
    add_running(parser)


def add_reading(parser: Parser) -> None:
    add_declared(parser, ReadOptions.declared(), Message("reading the table"))


def add_running(parser: Parser) -> None:
    add_reading(parser)
    add_declared(parser, RunOptions.declared(), Message("scale"))
