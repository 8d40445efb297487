"""The page in Chromium: it asks for nothing, logs nothing, and predicts as recta does."""

import json
import os
import shutil
from base64 import b64decode
from xml.etree import ElementTree

import numpy as np
import pytest
from fit_cases import DOLLARS, SCRIPT, fitted, table
from playwright.sync_api import sync_playwright

import recta
from recta.cli import main
from recta.report.page import assembly

FILL_IN = """(values) => {
  const option = ({ options }, text) =>
    [...options].find((o) => o.text === text || o.text === "(other)");
  for (const label of document.querySelectorAll("#case label")) {
    const field = label.querySelector("input, select");
    const text = values[label.firstChild.data.trim()];
    field.value = field.options ? option(field, text).value : text;
  }
  document.getElementById("case").dispatchEvent(new Event("input"));
}"""
READ_OUT = """() => Object.fromEntries(
  [...document.querySelectorAll(".result [id]")].map((cell) => [cell.id, cell.dataset.value]))"""


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no Chromium on PATH")
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--no-sandbox"] * is_root)


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page(viewport={"width": 360, "height": 740})


@pytest.fixture
def opened(tab, tmp_path, monkeypatch):
    """Open a fit's report. Any request or complaint from the page fails the test."""
    path, complaints = tmp_path / "report.html", []

    def note_request(request):
        if request.url != path.as_uri() and not request.url.startswith("data:"):
            complaints.append(request.url)

    def note(complaint):
        complaints.append(str(complaint))

    def opened(fit, lang=None, charts=False):
        if not charts:
            monkeypatch.setattr(assembly, "as_svg", lambda panel: b"<svg/>")
        fit.report(path, lang)
        tab.goto(path.as_uri())
        return tab

    listeners = {"request": note_request, "console": note, "pageerror": note}
    for event, listener in listeners.items():
        tab.on(event, listener)
    yield opened
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert not complaints


def assert_shows(page, expected):
    shown = page.evaluate(READ_OUT)
    assert shown.pop("note") == (expected.pop("note") or "")
    for name, value in expected.items():
        if value is None:
            assert not shown.get(name), name
        else:
            assert float(shown[name]) == pytest.approx(value, rel=1e-8, abs=0), name


def test_typing_a_case_gives_what_the_command_predicts(opened, tmp_path, capsys):
    fit = recta.fit(table(), "log(y) ~ x + g")
    fit.save(model := tmp_path / "model.json")
    main(["predict", str(model), "--at", "x=12.5", "g=b", "--json"])
    (expected,) = json.loads(capsys.readouterr().out)
    page = opened(fit)
    page.fill("#field-0", "12.5")
    page.select_option("#field-1", label="b")
    assert page.inner_text("#prediction") == f"{expected['prediction']:.6g}"
    assert "extrapolation" in page.inner_text("#note")
    assert_shows(page, expected)


@pytest.mark.parametrize(
    ("formula", "options", "changes", "note"),
    [
        ("y ~ x * g + poly(z, 3) + flag", {"se": "hc3"}, {"z": 0.5}, "smallest"),
        ("y ~ g:flag + x:g - 1", {}, {"x": None}, "missing"),
        ("log10(y) ~ x + near", {"cluster": "whole"}, {"x": 2.0, "near": 8.0}, "such a mix"),
        ("y ~ x + z + total", {}, {"x": 4.0, "z": 3.0, "total": 7.1}, "followed from"),
        ("sqrt(y) ~ log(x) + I(-x / z + 2^z * flag) + abs(z - 3)", {}, {"x": -1.0}, "no value"),
        ("log1p(y) ~ exp(z) + sqrt(x):log1p(z) + log10(x)^2", {}, {"z": 700.0}, "extrapolation"),
        ("y ~ ns(x, 3) + bs(z, 4) + sin(pi * x)", {}, {"z": 9.0}, "largest"),
        ('y ~ cut(z, 2) + I(g == "b" & x > 3 | !flag)', {}, {"z": 9.0}, "largest"),
        ("y ~ weekday(day) + year(day) + day(moment) + z", {}, {"z": 9.0}, "largest"),
        (
            "log(y) ~ s(x) + s(x, z) + shrink(g) + season(day)",
            {"ceiling": 20},
            {"z": 9.0},
            "largest",
        ),
        ("y ~ x * g", {"unseen": "average"}, {"x": 99.0}, "largest"),
        ("y ~ poly(stamp, 2)", {}, {"stamp": 1.7e9 + 200.5}, "largest"),
        ("y ~ day + z", {"weights": "w"}, {"w": None, "z": 9.0}, "largest"),
        ("y ~ moment + C(w, ref=2) + I(w * z)", {}, {"z": 9.0}, "largest"),
        ("y ~ gappy + patchy", {"missing": "fill"}, {"gappy": None}, "was filled"),
        ("huge ~ vast + z", {}, {"vast": 1e162}, "largest"),
        (
            "log(y) ~ x + g",
            {"method": "lasso", "weights": "w", "folds": 3},
            {"x": 1e9},
            "too large",
        ),
        ("y ~ x", {"method": "ridge", "alpha": 1, "folds": 0}, {"x": 0.0}, "smallest"),
        ("log(y) ~ x", {"method": "lad", "level": 0.8}, {"x": 0.0}, "smallest"),
        ("log(y) ~ x:g | g:flag + w", {"weights": "z"}, {"x": 0.0}, "smallest"),
        ("y ~ z | x ~ near", {}, {"x": 0.0}, "smallest"),
        ("y ~ x + z + flag", {"select": "bic"}, {"x": 0.0}, "smallest"),
    ],
)
def test_the_calculator_equals_predict(opened, formula, options, changes, note):
    fit = recta.fit(table(), formula, **options)
    page = opened(fit)
    cases = table().head(6).to_dicts()
    cases[-1] |= changes
    columns = {name: [case[name] for case in cases] for name in cases[0]}
    predictions = next(fit.predict_batches(columns, with_input=False)).to_dicts()
    assert note in predictions[-1]["note"]
    for case, expected in zip(cases, predictions, strict=True):
        page.evaluate(FILL_IN, {name: as_typed(name, value) for name, value in case.items()})
        assert_shows(page, expected)


def as_typed(name, value):
    if value is None:
        return "(missing)" if name == "patchy" else ""
    return value.isoformat() if hasattr(value, "isoformat") else str(value).lower()


def test_the_contributions_add_up_to_the_prediction(opened):
    fit = recta.fit(table(), "log(y) ~ s(x) + z + shrink(g) + s(x, z)")
    page = opened(fit, charts=True)
    assert {"What x adds", "What g adds", "x and z together"} <= {
        *page.locator("figure h3").all_inner_texts()
    }
    page.fill("#field-0", "8.5")
    rows = page.locator("#contributions tr")
    values = {
        row.locator("td").first.inner_text(): float(row.get_attribute("data-value"))
        for row in rows.all()
    }
    assert values.keys() == {"The average case", "x", "z", "g", "x × z"}
    assert sum(values.values()) == pytest.approx(
        float(page.get_attribute("#prediction", "data-value"))
    )


def test_spanish_takes_a_decimal_comma_and_refuses_what_could_be_thousands(opened):
    page = opened(fitted("one"), "es")
    page.fill("#field-0", "2,125")
    expected = fitted("one").predict({"x": [2.125]})["prediction"][0]
    assert page.inner_text("#prediction") == f"{expected:.6g}".replace(".", ",")
    page.fill("#field-0", "2.125")
    assert page.inner_text("#prediction") == "—"
    assert "1234,5" in page.inner_text("#note")


def test_names_show_as_typed_and_the_page_fits_a_phone(opened):
    page = opened(fitted("odd names"), charts=True)
    for part in (".equation", "#case", "#tables", "#derivation"):
        assert SCRIPT in page.inner_text(part) and DOLLARS in page.inner_text(part)
    images = page.eval_on_selector_all("img", "all => all.map(i => [i.naturalWidth, i.src])")
    assert all(width for width, _ in images)
    charts = (ElementTree.fromstring(b64decode(source.partition(",")[2])) for _, source in images)
    lettering = [text for chart in charts for text in chart.itertext()]
    assert {SCRIPT, DOLLARS} <= {*lettering} and any("价格" in text for text in lettering)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    policy = page.get_attribute("[http-equiv=Content-Security-Policy]", "content")
    assert policy.startswith("default-src 'none'; img-src data:;")


def test_a_date_that_does_not_exist_is_refused_and_not_filled(opened):
    page = opened(recta.fit(table(), "y ~ day + gappy", missing="fill"))
    page.focus("#field-0")
    page.keyboard.type("02022021")
    assert page.inner_text("#prediction") != "—"
    page.focus("#field-1")
    page.focus("#field-0")
    page.keyboard.type("0230" if page.evaluate("navigator.language") == "en-US" else "3002")
    assert page.inner_text("#prediction") == "—"
    assert "not a date that exists" in page.inner_text("#note")


def wide_fit():
    *columns, y = np.random.default_rng(0).normal(size=(15, 80))
    return recta.fit(np.transpose(columns), y + sum(columns))


def test_the_result_never_covers_the_field_in_use(opened):
    page = opened(wide_fit())
    first = page.locator("#case input").first
    first.evaluate("field => { field.scrollIntoView(); field.focus({ preventScroll: true }); }")
    page.evaluate("new Promise(requestAnimationFrame)")
    result = page.locator(".result").bounding_box()
    assert first.bounding_box()["y"] >= result["y"] + result["height"]


def test_many_notes_leave_room_for_the_field_above_a_keyboard(opened):
    page = opened(wide_fit())
    page.set_viewport_size({"width": 390, "height": 420})
    for field in (fields := page.locator("#case input:visible").all()):
        field.fill("999")
    page.evaluate("new Promise(requestAnimationFrame)")
    result, last = page.locator(".result").bounding_box(), fields[-1].bounding_box()
    assert result["y"] + result["height"] <= last["y"] and result["height"] + last["height"] < 420


def test_every_input_is_printed(opened):
    page = opened(wide_fit())
    are_shown = "all => all.map(field => field.checkVisibility())"
    assert not all(page.eval_on_selector_all("#case input", are_shown))
    page.emulate_media(media="print")
    shown = page.eval_on_selector_all("#case input", are_shown)
    page.emulate_media(media="screen")
    assert shown == [True] * 14


def test_without_scripts_the_calculator_says_why_it_is_empty(browser, tmp_path, monkeypatch):
    monkeypatch.setattr(assembly, "as_svg", lambda panel: b"<svg/>")
    recta.fit(table(), "y ~ x", quantile=0.8).report(path := tmp_path / "report.html")
    page = browser.new_page(java_script_enabled=False)
    page.goto(path.as_uri())
    said = page.inner_text("#calculator")
    assert "needs JavaScript" in said and "The 0.8 quantile of y" in said


def test_the_calculator_notes_a_quantile_outside_its_interval(opened):
    x = np.linspace(0, 10, 2_000)
    y = x**2 + np.random.default_rng(0).normal(size=len(x))
    fit = recta.fit({"x": x, "y": y}, "y ~ x", method="lad", quantile=0.9)
    page, expected = opened(fit), next(fit.predict_batches({"x": [5.0]}, with_input=False))
    page.evaluate(FILL_IN, {"x": "5"})
    assert "go by the interval" in expected["note"][0]
    assert_shows(page, expected.to_dicts()[0])
