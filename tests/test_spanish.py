"""Every message has its Spanish, with the same fields, and nothing else is in the catalogue."""

import ast
import json
import re
import string
from pathlib import Path

import pytest
from babel.messages.pofile import read_po

import recta
from recta import messages
from recta.cli import main
from recta.messages import Message, Plural, speaking

PACKAGE = Path(recta.__file__).parent
#: The calls that take templates, and how many.
MAKERS = {
    "say": 1,
    "Message": 1,
    "RectaError": 1,
    "AmbiguousError": 1,
    "UnsuitedError": 1,
    "Plural": 2,
}


def templates():
    """Each message in the source: its template, or its singular and plural."""
    found = {}
    for path in sorted(PACKAGE.rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Call) and (count := MAKERS.get(getattr(node.func, "id", None))):
                given = node.args[:count]
                place = f"{path.relative_to(PACKAGE)}:{node.lineno}"
                assert not isinstance(given[0], ast.JoinedStr | ast.IfExp | ast.BinOp), (
                    f"{place} hides its words"
                )
                if isinstance(given[0], ast.Constant):
                    found.setdefault(tuple(argument.value for argument in given), place)
    return found


def catalogue():
    def forms(text):
        return (text,) if isinstance(text, str) else tuple(text)

    found = {}
    for path in sorted((PACKAGE / "locales" / "es").glob("*.po")):
        with path.open("rb") as file:
            for entry in filter(lambda entry: entry.id, read_po(file)):
                assert found.setdefault(forms(entry.id), forms(entry.string)) == forms(entry.string)
    return found


def fields(template):
    return {parts[1:] for parts in string.Formatter().parse(template) if parts[1] is not None}


def test_no_message_lacks_its_spanish():
    spanish = catalogue()
    assert {
        place: key for key, place in templates().items() if not all(spanish.get(key, [""]))
    } == {}


def test_the_catalogue_has_nothing_stale():
    assert catalogue().keys() - templates().keys() == set()


def test_translations_keep_their_fields_and_options():
    for english, spanish in catalogue().items():
        for source, translated in zip(english, spanish, strict=True):
            assert fields(source) == fields(translated), source
            assert set(re.findall(r"--[a-z-]+", source)) == set(
                re.findall(r"--[a-z-]+", translated)
            ), source


def test_numbers_plurals_and_lists():
    with speaking("es"):
        assert (
            str(Message("{a:,.1f} {b:.0%} {c!r}", a=12345.67, b=0.5, c=["x", "z"]))
            == "12\u00a0345,7 50\u00a0% `x` y `z`"
        )
        assert [str(Plural("{n:,} row", "{n:,} rows", n)) for n in (1, 2)] == ["1 fila", "2 filas"]


@pytest.fixture
def spanish_locale(monkeypatch):
    monkeypatch.delenv("LANGUAGE")
    monkeypatch.setenv("LC_ALL", "es_MX.UTF-8")


def test_the_locale_chooses_the_language(spanish_locale, capsys):
    main(["fit", "houses", "price ~ m2"])
    assert "price = 21502 + 2563.88·m2" in capsys.readouterr().out
    assert main(["fit", "houses", "price ~ m22"]) == 1
    assert "¿Quería decir `m2`?" in capsys.readouterr().err
    main(["fit", "houses", "price ~ m2", "--lang", "en"])
    assert "Least squares" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("settings", "right"),
    [
        ({"LANG": "es_MX.UTF-8"}, "12,345.7 0.05"),
        ({"LANG": "es_PE"}, "12,345.7 0.05"),
        ({"LANG": "es_ES.UTF-8@euro"}, "12.345,7 0,05"),
        ({"LANG": "es_CR.UTF-8"}, "12\u00a0345,7 0,05"),
        ({"LANGUAGE": "es_419:en"}, "12,345.7 0.05"),
        ({"LANGUAGE": "es", "LANG": "es_AR", "LC_NUMERIC": "es_MX"}, "12,345.7 0.05"),
        ({"LANG": "es_ZZ"}, "12\u00a0345,7 0,05"),
        ({"LANG": "en_US.UTF-8"}, "12\u00a0345,7 0,05"),
    ],
    ids=str,
)
def test_numbers_follow_the_readers_country(settings, right, monkeypatch):
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    with speaking("es"):
        assert str(Message("{a:,.1f} 0,05", a=12345.67)) == right
    with speaking("en"):
        assert str(Message("{a:,.1f} {b:.0%}", a=12345.67, b=0.5)) == "12,345.7 50%"


def test_a_page_for_mexico_has_decimal_points(spanish_locale, tmp_path):
    recta.fit("houses", "price ~ m2").report(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "2563.88" in page
    assert re.findall(r'"(?:decimal|thousands)": ?"(.)"', page) == [".", ","]


def test_windows_gives_the_language_and_the_country(monkeypatch):
    monkeypatch.delenv("LANGUAGE")
    monkeypatch.setattr(messages, "_windows_locales", lambda: ("es_ES", "es-MX"))
    assert str(Plural("{n:,} row", "{n:,} rows", 1200)) == "1,200 filas"


def test_help(capsys):
    with pytest.raises(SystemExit):
        main(["fit", "--help", "--lang=es"])
    assert capsys.readouterr().out.startswith("uso: recta fit DATOS [FÓRMULA] [opciones]")


def test_json_and_files_never_depend_on_the_locale(capsys, monkeypatch, tmp_path):
    def outputs():
        model, table = tmp_path / "m.json", tmp_path / "p.csv"
        main(["fit", "houses", "price ~ m2", "--json", "--save", str(model)])
        record = json.loads(capsys.readouterr().out)
        main(["predict", str(model), "--at", "m2=50", "-o", str(table)])
        return record, model.read_text(), table.read_text()

    english = outputs()
    monkeypatch.setenv("LANGUAGE", "es")
    assert outputs() == english
