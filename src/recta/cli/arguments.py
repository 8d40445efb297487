"""The commands, their options and their help. argparse, because it starts in milliseconds."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import recta
from recta.data.read_options import ReadOptions
from recta.errors import RectaError, nearest
from recta.messages import LANGUAGES, Message, say
from recta.model.options import FitOptions
from recta.options import Option, flag, number
from recta.passes.run_options import RunOptions
from recta.report.charts import KINDS

Parser = argparse.ArgumentParser


def chosen_language(arguments: Sequence[str]) -> str | None:
    """`--lang`, looked for before parsing so that the help and the errors are in it too."""
    chosen = re.findall(r"(?:^|\0)--lang[=\0]([^\0]*)", "\0".join(arguments))
    return chosen[-1] if chosen and chosen[-1] in LANGUAGES else None


def parse(arguments: Sequence[str]) -> dict[str, Any]:
    root = _Parser(
        prog="recta",
        description=say("Linear regression from the table you have: exact, fast and explained."),
        epilog=say('Try: recta fit houses "price ~ m2"'),
    )
    root.add_argument(
        "--version", action=_Version, nargs=0, help=say("show the version and the kernel in use")
    )
    commands = root.add_subparsers(
        title=say("commands"), prog="recta", dest="command", metavar=say("COMMAND")
    )
    for name, (add, summary) in _COMMANDS.items():
        add(commands.add_parser(name, help=str(summary), description=str(summary)))
    # A command's own parser can take its options before, between or after its arguments.
    at = next((at for at, word in enumerate(arguments) if word in _COMMANDS), None)
    if at is None or {"-h", "--help", "--version"} & {*arguments[:at]}:
        root.parse_args(arguments)
        root.print_help()
        raise SystemExit(0)
    parser = commands.choices[arguments[at]]
    # Intermixed parsing would otherwise cut as many letters from it as "usage: " has.
    parser.usage = parser.format_usage().partition(" ")[2].strip()
    options, unknown = parser.parse_known_intermixed_args([*arguments[:at], *arguments[at + 1 :]])
    if getattr(options, "x", None):
        _refuse_loose_predictor(options.x[-1], [options.formula, *unknown])
    if unknown:
        raise _unknown(unknown[0], parser)
    return vars(options) | {"command": arguments[at]}


def _refuse_loose_predictor(last: str, loose: Sequence[str | None]) -> None:
    """In `-x a b`, argparse takes `b` for the formula or leaves it over."""
    word = next(filter(None, loose), None)
    if word and not word.startswith("-") and "~" not in word:
        raise RectaError(
            "Give each predictor its own -x, as in -x {first} -x {word}.", first=last, word=word
        )


def _unknown(word: str, parser: Parser) -> RectaError:
    if not word.startswith("-"):
        return RectaError(
            '{word!r} is one argument too many. Put a formula in double quotes: "price ~ m2".',
            word=word,
        )
    if close := nearest(word.partition("=")[0], parser._option_string_actions):
        return RectaError(
            "There is no option {option}. Did you mean {nearest}?", option=word, nearest=close
        )
    return RectaError(
        "There is no option {option}. See `{command} --help`.", option=word, command=parser.prog
    )


class _Parser(Parser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(add_help=False, allow_abbrev=False, formatter_class=_Formatter, **settings)
        self._positionals.title, self._optionals.title = say("arguments"), say("options")
        self.add_argument("-h", "--help", action="help", help=say("show this help"))
        self.add_argument(
            "--lang", choices=LANGUAGES, help=say("the language (default: the locale's)")
        )

    def error(self, message: str) -> NoReturn:
        problem: str | Message = message
        for pattern, ours in _ARGPARSE_ERRORS.items():
            if found := re.match(pattern, message):
                problem = Message(ours.template, **found.groupdict())
                break
        print(
            "recta:",
            say("{problem} See `{command} --help`.", problem=problem, command=self.prog),
            file=sys.stderr,
        )
        raise SystemExit(2)


#: argparse words these in English only.
_ARGPARSE_ERRORS = {
    r"the following arguments are required: (?P<names>.*)": Message("Missing: {names}."),
    r"argument (?P<option>\S+): expected": Message("{option} needs a value."),
    r"argument (?P<option>\S+): .* choice: (?P<value>.*) \(\w+ from (?P<choices>.*)\)": Message(
        "{option} cannot be {value}. The choices are {choices}."
    ),
    r"argument (?P<option>\S+): invalid int value: (?P<value>.*)": Message(
        "{option} needs a whole number, not {value}."
    ),
    r"argument (?P<option>\S+): invalid \w+ value: (?P<value>.*)": Message(
        "{option} needs a number, not {value}."
    ),
    r"unrecognized arguments: (?P<words>.*)": Message("Not understood: {words}."),
}


class _Formatter(argparse.HelpFormatter):
    def __init__(self, prog: str) -> None:
        super().__init__(prog, max_help_position=30)

    def add_usage(self, usage: Any, actions: Any, groups: Any, prefix: str | None = None) -> None:
        arguments = [action for action in actions if not action.option_strings]
        names = "".join(f" {self._format_args(a, a.dest)}" for a in arguments)
        usage = usage or f"%(prog)s{names} [{say('options')}]"
        super().add_usage(
            usage, arguments, groups, say("usage:") + " " if prefix is None else prefix
        )


class _Version(argparse.Action):
    def __call__(self, parser: Parser, *unused: Any) -> None:
        from recta.core.kernel import kernel_name

        print(
            say(
                "recta {version} (kernel: {kernel})",
                version=recta.__version__,
                kernel=kernel_name(),
            )
        )
        parser.exit()


class _Once(argparse.Action):
    """For an option that looks as if it could be repeated, as -x can."""

    def __call__(self, parser: Parser, options: Any, value: Any, flag: str | None = None) -> None:
        if getattr(options, self.dest) not in (None, value):
            raise RectaError("{option} takes one column, and was given two.", option=flag)
        setattr(options, self.dest, value)


def _declared(
    parser: Parser, declared: Mapping[str, Option], heading: Message | None = None
) -> None:
    groups: dict[str, Any] = {}
    for name, option in declared.items():
        if (title := str(option.group or heading)) not in groups:
            groups[title] = parser.add_argument_group(title)
        settings: dict[str, Any] = {"action": "store_const", "const": True}
        if option.value is not None:
            action = "append" if option.repeats else "store" if option.column is None else _Once
            settings = {"action": action, "type": option.parse, "metavar": str(option.value)}
        groups[title].add_argument(flag(name), help=str(option.help).replace("%", "%%"), **settings)


def _data(parser: Parser, **settings: Any) -> None:
    about = say("a file, folder or glob; - for standard input; or houses, diabetes or diabetes-raw")
    parser.add_argument("data", metavar=say("DATA"), help=about, **settings)


def _model_of_data(parser: Parser) -> None:
    _data(parser)
    parser.add_argument(
        "formula", nargs="?", metavar=say("FORMULA"), help=say('such as "price ~ m2 + log(age)"')
    )
    parser.add_argument(
        "-y", action=_Once, metavar=say("COLUMN"), help=say("the target, instead of a formula")
    )
    parser.add_argument(
        "-x",
        action="append",
        metavar=say("COLUMN"),
        help=say("a predictor; repeat it for more (default: every usable column)"),
    )
    parser.add_argument(
        "--no-intercept", dest="intercept", action="store_false", help=say("fit through the origin")
    )


def _output(parser: Parser) -> Any:
    group = parser.add_argument_group(say("output"))
    group.add_argument("--json", action="store_true", help=say("print JSON, at full precision"))
    group.add_argument("--full", action="store_true", help=say("list everything, however long"))
    return group


def _fitting(parser: Parser) -> None:
    _declared(parser, FitOptions.keywords())
    _running(parser)


def _reading(parser: Parser) -> None:
    _declared(parser, ReadOptions.declared(), Message("reading (only if the file is ambiguous)"))


def _running(parser: Parser) -> None:
    _reading(parser)
    _declared(parser, RunOptions.declared(), Message("scale"))


def _fit(parser: Parser) -> None:
    _model_of_data(parser)
    parser.add_argument(
        "--by", action=_Once, metavar=say("COLUMN"), help=say("fit one model for each group")
    )
    add, file = _output(parser).add_argument, say("FILE")
    add("--save", metavar=file, help=say("write the model, for predict, update and merge"))
    add("--report", metavar=file, help=say("write a report as one HTML page"))
    add(
        "--coefficients",
        metavar=file,
        help=say("write their table: .csv, .xlsx, .parquet, .md or .tex"),
    )
    add("--terms", metavar=file, help=say("write each term's F test, VIF and share"))
    add("--scores", metavar=file, help=say("write the model's figures as one row"))
    add("--rows", metavar=file, help=say("write each row's residual, leverage and influence"))
    _fitting(parser)


def _saved_model(parser: Parser, **settings: Any) -> None:
    parser.add_argument(
        "model", metavar=say("MODEL"), help=say("a file from `recta fit --save`"), **settings
    )


def _predict(parser: Parser) -> None:
    _saved_model(parser)
    _data(parser, nargs="?")
    add = parser.add_argument
    add(
        "--at",
        nargs="+",
        action="extend",
        metavar=say("NAME=VALUE"),
        help=say("one case, instead of a table"),
    )
    add(
        "-o",
        "--output",
        metavar=say("FILE"),
        help=say("write .csv, .tsv, .xlsx or .parquet; - prints CSV"),
    )
    add("--json", action="store_true", help=say("print JSON, at full precision"))
    add("--level", type=number, metavar="0.95", help=say("the level of the intervals"))
    add("--confidence", action="store_true", help=say("add the confidence interval for the mean"))
    _running(parser)


def _describe(parser: Parser) -> None:
    _data(parser)
    parser.add_argument(
        "-y", metavar=say("COLUMN"), help=say("rank the others by their correlation with it")
    )
    _output(parser)
    _reading(parser)


def _compare(parser: Parser) -> None:
    _data(parser)
    parser.add_argument(
        "formulas", nargs="+", metavar=say("FORMULA"), help=say("two or more, for one target")
    )
    _output(parser)
    _fitting(parser)


def _plot(parser: Parser) -> None:
    _model_of_data(parser)
    add = parser.add_argument_group(say("chart")).add_argument
    add(
        "-o",
        "--output",
        metavar=say("FILE"),
        help=say("write .png, .svg or .pdf (default: open a window)"),
    )
    add(
        "--kind",
        choices=KINDS,
        metavar=say("NAME"),
        help=say("{kinds} (default: line, plane or overview)", kinds=", ".join(KINDS)),
    )
    add("--column", metavar=say("COLUMN"), help=say("draw the effect of this predictor alone"))
    add(
        "--view",
        nargs=2,
        type=number,
        metavar=("20", "-60"),
        help=say("the elevation and azimuth that the plane is seen from, in degrees"),
    )
    _fitting(parser)


def _explain(parser: Parser) -> None:
    _model_of_data(parser)
    _output(parser)
    _fitting(parser)


def _combined_output(parser: Parser) -> None:
    _output(parser).add_argument("--save", metavar=say("FILE"), help=say("write the new model"))


def _update(parser: Parser) -> None:
    _saved_model(parser)
    _data(parser)
    _combined_output(parser)
    _running(parser)


def _merge(parser: Parser) -> None:
    _saved_model(parser, nargs="+")
    _combined_output(parser)


_COMMANDS = {
    "fit": (_fit, Message("fit a model, and say how far it can be trusted")),
    "predict": (_predict, Message("predict new rows with a saved model")),
    "describe": (_describe, Message("show a table's columns, gaps and correlations")),
    "compare": (_compare, Message("compare formulas on the same rows and folds")),
    "plot": (_plot, Message("draw a chart of a fit")),
    "explain": (_explain, Message("work through the derivation on your numbers")),
    "update": (_update, Message("add rows to a saved model")),
    "merge": (_merge, Message("combine models fitted on separate rows")),
}
