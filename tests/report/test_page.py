import re
from html import escape, unescape

import numpy as np
import pytest
from fit_cases import NAMES, SCRIPT, fitted, table

import recta
from recta.cli import main
from recta.report.page import assembly

pytestmark = pytest.mark.filterwarnings("error")

#: Drawing is most of a page's time, so the other fits only plan their charts.
DRAWN = {"categories", "constant target", "dates", "huge", "intercept only", "lasso", "merged"}


@pytest.fixture
def undrawn(monkeypatch):
    monkeypatch.setattr(assembly, "as_svg", lambda panel: b"")


def page_of(fit, folder):
    fit.report(folder / "report.html")
    return (folder / "report.html").read_text(encoding="utf-8")


def charts_in(page):
    return re.findall(r'<img [^>]* alt="(.*?)"', page)


@pytest.mark.parametrize("name", NAMES)
def test_every_fit_gets_a_page(name, tmp_path, request):
    if name not in DRAWN:
        request.getfixturevalue("undrawn")
    fit = fitted(name)
    page = page_of(fit, tmp_path)
    words = unescape(re.sub(r"(?s)<(script|style).*?</\1>|<[^>]*>", "", page))
    assert fit.equation in words
    assert all(finding.message.replace("`", "") in words for finding in fit.findings)
    assert not re.search(r"\b(nan|inf|None)\b", words)
    assert charts_in(page) and "<math" in page and 'id="case"' in page


def test_each_method_gets_its_own_charts(tmp_path, undrawn):
    ols, lasso = (charts_in(page_of(fitted(name), tmp_path)) for name in ("one", "lasso"))
    assert {"y against x", "Three ways to fit the line", "Influence"} <= {*ols}
    assert {"The path of the penalty", "Choosing the penalty"} <= {*lasso} - {*ols}
    assert "Influence" not in lasso


def test_the_error_of_a_log_target_is_headlined_in_its_own_units(tmp_path, undrawn):
    fit = fitted("split")
    assert f"<dt>RMSE</dt><dd>{fit.original.rmse:.4g}</dd>" in page_of(fit, tmp_path)


def test_a_loaded_model_says_what_it_leaves_out(tmp_path, undrawn):
    fitted("two").save(tmp_path / "model.json")
    page = page_of(recta.load(tmp_path / "model.json"), tmp_path)
    assert "has no rows" in page
    assert "Residuals" not in charts_in(page)


def test_the_diabetes_report_is_small_and_gives_its_command(tmp_path):
    path = tmp_path / "report.html"
    assert main(["fit", "diabetes", "Y ~ .", "--report", str(path), "--lang", "es"]) == 0
    page = path.read_text(encoding="utf-8")
    assert path.stat().st_size < 3_000_000
    assert '<html lang="es">' in page and "77,14" in page
    assert escape("recta fit diabetes 'Y ~ .'") in page


def test_the_page_does_not_grow_with_the_rows(tmp_path):
    small, large = (len(page_of(recta.fit(table(n), "y ~ x"), tmp_path)) for n in (4_000, 150_000))
    assert large < 1.2 * small


def test_the_page_does_not_grow_with_the_square_of_the_levels(tmp_path, undrawn):
    levels = np.arange(3_000) % 1_000
    data = table(3_000).with_columns(g=levels, z=np.random.default_rng(0).permutation(levels) // 3)
    page = page_of(recta.fit(data, "y ~ x + C(g)", folds=0), tmp_path)
    assert len(page) < 400_000 and 'id="case"' in page
    crossed = recta.fit(
        data.head(1_500).with_columns(g=levels[:1_500] // 3), "y ~ C(z) + C(g)", folds=0
    )
    assert "too large for a calculator" in page_of(crossed, tmp_path)


def test_the_same_fit_gives_the_same_page(tmp_path):
    assert page_of(fitted("perfect"), tmp_path) == page_of(fitted("perfect"), tmp_path)


def test_a_report_never_replaces_a_table(write):
    data = write("x,y\n1,2\n2,5\n3,5\n")
    fit = recta.fit(data, "y ~ x")
    for path, cause in [(data, "one of the inputs"), (data.with_name("other.csv"), ".html")]:
        with pytest.raises(recta.RectaError, match=cause):
            fit.report(path)
    assert [path.name for path in data.parent.iterdir()] == [data.name]


def test_results_show_in_a_notebook_with_names_as_text():
    formula = f"y ~ `{SCRIPT}`"
    results = [
        fitted("odd names"),
        fitted("odd names").explain(),
        recta.describe(table()),
        recta.compare(table(), [formula, "y ~ z"]),
        recta.fit(table(), formula, by="g"),
    ]
    for html in (result._repr_html_() for result in results):
        assert "<table>" in html and escape(SCRIPT) in html and "<script" not in html


def test_markdown_and_latex_keep_a_name_as_text():
    fit = recta.fit({"a_b|": [1, 2, 3, 4, 5, 6], "y": [3, 5, 4, 8, 9, 13]}, y="y")
    assert r"| a\_b\| | 1.88571 | 0.3332 |" in fit.to_markdown()
    assert r"a\_b\textbar{} & 1,88571 & 0,3332 &" in fit.to_latex("es")
