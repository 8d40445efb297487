import io
import subprocess
import sys

import matplotlib
import numpy as np
import pytest
from fit_cases import DOLLARS, SCRIPT, fitted, table
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.text import Text

import recta
from recta import charts
from recta.cli import main
from recta.report.charts import KINDS, figures
from recta.report.charts.points import MOST_POINTS

pytestmark = pytest.mark.filterwarnings("error")


def texts(figure):
    return [text.get_text() for text in figure.findobj(Text)]


def titles(figure):
    return [ax.get_title() for ax in figure.axes]


def points(ax):
    return next(line for line in ax.lines if line.get_linestyle() == "None").get_xydata()


def curve(ax):
    return next(line for line in ax.lines if line.get_linestyle() == "-").get_xydata()


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_has_a_function_that_draws_on_the_axes_given(kind):
    case = {"line": "one", "lines": "one", "path": "lasso", "validation": "lasso"}.get(kind, "two")
    ax = Figure().add_subplot(projection="3d" if kind == "plane" else None)
    fit = recta.fit("houses", "price ~ s(m2)") if kind == "curves" else fitted(case)
    assert getattr(charts, kind.replace("-", "_"))(fit, ax) is ax.figure
    assert ax.has_data() and ax.get_title()
    assert ax.figure.axes == [ax]


def test_the_default_chart_suits_the_predictors():
    assert titles(fitted("one").plot()) == ["y against x"]
    assert titles(fitted("split").plot()) == ["Training rows", "Test rows"]
    assert len(fitted("by level").plot().axes[0].get_legend().get_texts()) == 3
    assert "What matters most" in titles(fitted("several").plot())
    plane = fitted("two").plot(view=(10, 45)).axes[0]
    assert (plane.name, plane.elev, plane.azim, plane.get_zlabel()) == ("3d", 10, 45, "y")
    assert fitted("two").plot(ax=Figure().add_subplot()).axes[0].has_data()


def test_the_line_and_its_bands_are_the_predictions_in_the_targets_units():
    fit = fitted("split")
    training, test = fit.plot().axes
    x, y = curve(training).T
    expected = fit.predict({"x": x}, confidence=True)
    np.testing.assert_allclose(y, expected["median"])
    for band, bounds in zip(
        training.collections, [("conf_low", "conf_high"), ("lower", "upper")], strict=True
    ):
        heights = np.unique(band.get_paths()[0].vertices[:, 1])
        np.testing.assert_allclose(heights, np.unique(expected.select(bounds).to_numpy()))
    assert (len(points(training)), len(points(test))) == (fit.train.n, fit.test.n)


def test_partial_residuals_have_the_slope_of_their_term():
    fit = fitted("two")
    slope = np.polyfit(*points(fit.plot(column="z").axes[0]).T, 1)[0]
    assert slope == pytest.approx(fit.coef["z"])


def test_predictions_are_those_for_held_out_rows():
    fit = fitted("two")
    guess, actual = points(fit.plot("predicted").axes[0]).T
    assert np.sqrt(np.mean((guess - actual) ** 2)) == pytest.approx(fit.cv.rmse)


def test_a_large_table_is_sampled_with_its_outlier_and_says_so():
    data = table(150_000).select("x", "y")
    data[123_456, "y"] = 500.0
    ax = recta.fit(data, "y ~ x").plot("residuals").axes[0]
    assert len(points(ax)) < MOST_POINTS + 50
    assert {"row 123457", "A sample of the 150,000 rows, extremes kept"} <= {*texts(ax)}


def test_the_heat_map_shows_a_descriptions_correlations():
    data = table().select("x", "near", "y")
    assert f"{np.corrcoef(data['x'], data['y'])[0, 1]:.2f}" in texts(recta.describe(data).plot())


@pytest.mark.parametrize("format", ["png", "pdf", "svg"])
def test_names_stay_text_whenever_the_figure_is_saved(format):
    figure = Figure()
    axes = figure.subplots(1, 2)
    fitted("odd names").plot("coefficients", axes[0])
    recta.fit(table(), f"y ~ `{DOLLARS}` + _kind").plot("line", axes[1])
    figure.savefig(io.BytesIO(), format=format)
    assert {SCRIPT, DOLLARS, "_under", "$\\oops{$"} <= {*texts(figure)}


def test_matplotlibs_settings_are_left_alone():
    with matplotlib.rc_context({"font.size": 17, "svg.fonttype": "path"}):
        before = matplotlib.rcParams.copy()
        assert fitted("one").plot()._repr_png_().startswith(b"\x89PNG")
        assert dict.items(matplotlib.rcParams) == dict.items(before)


def test_ticks_keep_the_language_of_the_chart():
    figure = recta.fit({"x": [0.1, 0.2, 0.4], "y": [1, 3, 4]}, "y ~ x").plot(lang="es")
    figure.draw_without_rendering()
    assert {"0,2", "0,20"} & {*texts(figure)}


@pytest.mark.parametrize(
    ("case", "options", "cause"),
    [
        ("two", {"kind": "line"}, "one predictor"),
        ("one", {"kind": "plane"}, "two numeric predictors"),
        ("one", {"kind": "path"}, "needs a penalty"),
        ("ridge", {"kind": "validation"}, "without --alpha"),
        ("lad", {"kind": "influence"}, "least squares"),
        ("perfect", {"kind": "qq"}, "no residuals"),
        ("merged", {"kind": "residuals"}, "no rows"),
        ("one", {"kind": "pie"}, "The choices are"),
        ("two", {"column": "q"}, "no column"),
        ("two", {"kind": "qq", "view": (1, 2)}, "belongs to --kind plane"),
        ("two", {"view": (1, float("nan"))}, "two angles"),
    ],
)
def test_a_chart_that_does_not_apply_says_why(case, options, cause):
    with pytest.raises(recta.RectaError, match=cause):
        fitted(case).plot(**options)


@pytest.mark.parametrize(
    ("name", "start", "arguments"),
    [
        ("line.png", b"\x89PNG", ["houses", "-y", "price"]),
        ("plane.pdf", b"%PDF", ["diabetes", "Y ~ bmi + s5", "--view", "20", "-30"]),
        ("heat.svg", b"<?xml", ["diabetes", "--kind", "correlations"]),
    ],
)
def test_the_command_writes_the_format_that_the_name_asks_for(tmp_path, name, start, arguments):
    assert main(["plot", *arguments, "-o", str(tmp_path / name)]) == 0
    assert (tmp_path / name).read_bytes().startswith(start)


def test_the_command_refuses_a_bad_output(write, capsys):
    data = write("x,y\n1,2\n2,5\n3,5\n")
    (link := data.with_name("link.svg")).hardlink_to(data)
    for output, cause in [(link, "one of the inputs"), (data.with_name("a.bmp"), ".png")]:
        assert main(["plot", str(data), "y ~ x", "-o", str(output)]) == 1
        assert cause in capsys.readouterr().err
    assert data.read_text().startswith("x,y")


def test_without_a_display_the_command_asks_for_a_file(capsys):
    matplotlib.use("agg")
    assert main(["plot", "houses", "price ~ m2"]) == 1
    assert "-o chart.png" in capsys.readouterr().err


def test_with_a_display_the_command_shows_its_figure(monkeypatch):
    shown = []
    matplotlib.use("agg")
    monkeypatch.setattr(figures, "with_windows", lambda: pyplot)
    monkeypatch.setattr(pyplot, "show", lambda: shown.extend(titles(pyplot.gcf())))
    assert main(["plot", "houses", "price ~ m2"]) == 0
    pyplot.close()
    assert shown == ["price against m2"]


def test_a_fit_and_its_derivation_load_neither_matplotlib_nor_jinja():
    code = (
        "import sys, recta.charts; from recta.cli import main\n"
        "for command in ('fit', 'explain'): main([command, 'houses', 'price ~ m2'])\n"
        "sys.exit(bool({'matplotlib', 'jinja2'} & {*sys.modules}))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x + g"])
def test_the_line_reaches_test_rows_that_come_later(formula):
    x = np.arange(50.0)
    fit = recta.fit({"x": x, "g": [*"ab" * 25], "y": x + np.sin(x)}, formula, split_by="x")
    training, test = fit.plot("line").axes
    assert (training.get_title(), test.get_title()) == ("Training rows", "Test rows")
    assert max(line.get_xdata()[-1] for line in test.lines if line.get_linestyle() == "-") == 49


def test_a_weekly_cycle_is_drawn_at_its_own_pace():
    days = np.datetime64("2022-01-03") + np.arange(700)
    noise = np.random.default_rng(0).normal(0, 0.1, 700)
    fit = recta.fit({"d": days, "y": 10 * (np.arange(700) % 7 == 5) + noise}, "y ~ weekday(d)")
    heights = curve(fit.plot("line").axes[0])[:, 1]
    assert (np.diff(heights) > 5).sum() == 100


def test_a_curve_is_correlated_as_its_column_and_has_no_path():
    x = np.linspace(0, 3, 60)
    fit = recta.fit({"x": x, "y": (y := np.sin(x) + np.cos(40 * x) / 9)}, "y ~ s(x)")
    (cell,) = fit.plot("correlations").axes[0].texts
    assert cell.get_text() == f"{np.corrcoef(x, y)[0, 1]:.2f}"
    with pytest.raises(recta.RectaError, match="--method ridge"):
        fit.plot("path")
