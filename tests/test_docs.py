"""The examples in the docs run, and print what the docs say that they print."""

import re
import shlex
from pathlib import Path

import pytest

from recta.cli import main
from recta.cli.commands import COMMANDS

ROOT = Path(__file__).parents[1]
PAGES = {
    str(path.relative_to(ROOT)): path
    for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
}
EXAMPLES = {
    name: blocks
    for name, path in PAGES.items()
    if (
        blocks := re.findall(
            r"^```(console|python)\n(.*?)^```", path.read_text(encoding="utf-8"), re.S | re.M
        )
    )
}


def squeezed(text):
    return " ".join(text.split())


@pytest.mark.parametrize("page", EXAMPLES)
def test_examples(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {}
    for kind, block in EXAMPLES[page]:
        if kind == "python":
            exec(block, names)
            continue
        for line in block.splitlines():
            if line.startswith("$ "):
                assert main(shlex.split(line, comments=True)[2:]) == 0, line
                printed = squeezed(capsys.readouterr().out)
            else:
                assert squeezed(line) in printed


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page].read_text(encoding="utf-8")
    ):
        path = PAGES[page].parent / target if target else PAGES[page]
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_reference_has_every_option(capsys):
    reference = "".join(
        PAGES[f"docs/{name}.md"].read_text(encoding="utf-8")
        for name in ("commands", "charts-and-reports")
    )
    for command in COMMANDS:
        with pytest.raises(SystemExit):
            main([command, "--help"])
        for option in re.findall(
            r"^  (?:-\w(?: \w+)?, )?(--[\w-]+)", capsys.readouterr().out, re.M
        ):
            assert option in reference, command
