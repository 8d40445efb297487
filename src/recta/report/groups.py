"""The models of `--by`: for the terminal, as a frame and as records."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import polars as pl

from recta.checks.undefined import FEW_CLUSTERS
from recta.core.t_tests import t_tests
from recta.fitting.groups import Grouped
from recta.fitting.json_values import plain
from recta.messages import Plural, number, printable, say
from recta.model.residuals import beside
from recta.report import wording
from recta.report.numbers import figure, fixed
from recta.report.records import Record
from recta.report.screen import Screen
from recta.report.tables import TextTable

#: More groups than this are listed only when all is asked for.
MOST_GROUPS = 30


def show_groups(screen: Screen, grouped: Grouped, full: bool = False) -> None:
    models, shared = grouped.models, grouped.models.shared
    count = len(models.groups)
    screen.paragraph(printable(shared.formula), "bold")
    title = Plural(
        "Least squares for {n:,} group of {column!r}",
        "Least squares for each of the {n:,} groups of {column!r}",
        count,
        column=shared.by,
    )
    screen.paragraph(str(title))
    sentences = [*map(str, grouped.origin.notes), *wording.rows_sentences(grouped.rows)]
    for sentence in sentences + wording.left_out_sentences(grouped.left_out):
        screen.paragraph(sentence, "dim")
    screen.table(_table(grouped, shown := count if full else min(count, MOST_GROUPS)))
    if vcov := shared.options.vcov:
        screen.paragraph(
            f"{say('Standard errors are in brackets.')} {vcov.group_description()}", "dim"
        )
    if shown < count:
        screen.paragraph(
            say("--full lists all the groups, and --coefficients FILE saves them."), "dim"
        )
    if np.isnan(grouped.std_errors if vcov else models.estimates).any():
        screen.paragraph(
            say("A dash marks what a group's rows are too few or too alike to tell."), "dim"
        )
    if shared.options.cluster and (few := int(np.count_nonzero(models.test_df + 1 < FEW_CLUSTERS))):
        rough = Plural(
            "{n:,} group has under {least} clusters, so its errors may be too small.",
            "{n:,} groups have under {least} clusters, so their errors may be too small.",
            few,
            least=FEW_CLUSTERS,
        )
        screen.paragraph(str(rough), "", "! ", "bold yellow")
    if rebased := [models.groups[at] for at in np.flatnonzero(grouped.rebased)]:
        caveat = Plural(
            "Group {groups!r} lacks a category's reference level, so its own first level is used.",
            "Groups {groups!r} lack a category's reference level, so each uses its own first.",
            len(rebased),
            groups=rebased,
        )
        screen.paragraph(str(caveat), "dim")


def _table(grouped: Grouped, count: int) -> TextTable:
    models, shared, rows = grouped.models, grouped.models.shared, []
    for at in range(count):
        estimates = (figure(estimate, 6) for estimate in models.estimates[at])
        scores = figure(grouped.rmse[at]), fixed(grouped.r2[at])
        rows.append([printable(models.groups[at]), number(models.n[at], ","), *estimates, *scores])
        if shared.options.vcov:
            rows.append(["", "", *(f"({figure(one)})" for one in grouped.std_errors[at]), "", ""])
    terms = map(printable, shared.layout.names)
    return TextTable([printable(shared.by), say("Rows"), *terms, say("RMSE"), "R²"], rows)


def group_frame(grouped: Grouped) -> pl.DataFrame:
    """A row for each group: its size, estimates, their standard errors and its scores."""
    models, terms = grouped.models, grouped.models.shared.layout.names
    estimates = dict(zip(terms, models.estimates.T, strict=True))
    errors = {f"{term} std_error": e for term, e in zip(terms, grouped.std_errors.T, strict=True)}
    names = pl.DataFrame({models.shared.by: models.groups})
    first = beside(pl.DataFrame(), names, pl.DataFrame({"n": models.n}))
    middle, last = (
        pl.DataFrame(columns, nan_to_null=True)
        for columns in (estimates | errors, _scores(grouped))
    )
    return beside(first, middle, last)


def group_records(grouped: Grouped) -> Iterator[Record]:
    models, shared = grouped.models, grouped.models.shared
    df, names = models.test_df[:, None], shared.layout.names
    columns = t_tests(models.estimates, grouped.std_errors, df, shared.options.level)
    figures = plain(np.stack(list(columns.values()), axis=2))
    scores = plain({"n": models.n, **_scores(grouped)})
    for at, group in enumerate(models.groups):
        terms = zip(names, figures[at], strict=True)
        yield {
            "group": group,
            **({"removed": grouped.origin.removed} if grouped.origin.reading.where else {}),
            "coefficients": [
                {"term": term, **dict(zip(columns, row, strict=True))} for term, row in terms
            ],
            "train": {key: values[at] for key, values in scores.items()},
        }


def _scores(grouped: Grouped) -> dict[str, np.ndarray]:
    sd, df = grouped.models.residual_sd, grouped.models.residual_df
    return {"rmse": grouped.rmse, "r2": grouped.r2, "residual_sd": sd, "residual_df": df}
