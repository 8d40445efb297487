"""From the words typed to a command. argparse, because it starts in milliseconds."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

import recta
from recta.cli.commands import COMMANDS, command
from recta.cli.parts import Arguments, Parser
from recta.errors import RectaError, nearest
from recta.messages import LANGUAGES, Message, say
from recta.passwords import without_passwords


def chosen_language(arguments: Sequence[str]) -> str | None:
    """`--lang`, looked for before parsing so that the help and the errors are in it too."""
    chosen = re.findall(r"(?:^|\0)--lang[=\0]([^\0]*)", "\0".join(arguments))
    return chosen[-1] if chosen and chosen[-1] in LANGUAGES else None


def parse(arguments: Sequence[str]) -> Arguments:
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
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=str(summary), description=str(summary))
    # A command's own parser can take its options before, between or after its arguments.
    at = next((at for at, word in enumerate(arguments) if word in COMMANDS), None)
    if at is None or {"-h", "--help", "--version"} & {*arguments[:at]}:
        root.parse_args(arguments)
        root.print_help()
        raise SystemExit(0)
    parser = commands.choices[arguments[at]]
    command(arguments[at]).add_arguments(parser)
    # Intermixed parsing would otherwise cut as many letters from it as "usage: " has.
    parser.usage = parser.format_usage().partition(" ")[2].strip()
    options, unknown = parser.parse_known_intermixed_args([*arguments[:at], *arguments[at + 1 :]])
    if getattr(options, "x", None):
        _refuse_loose_predictor(options.x[-1], [getattr(options, "formula", None), *unknown])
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
        message = without_passwords(message)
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
