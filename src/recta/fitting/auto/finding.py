"""`auto` from end to end: draw the rows, search, score the search, and fit its choice."""

from __future__ import annotations

from dataclasses import replace

from recta.checks.leaks import leak_among
from recta.core.threads import core_count
from recta.design.design import Design
from recta.design.screening import MOST_MISSING, LeftOut
from recta.design.syntax import Formula
from recta.errors import RectaError
from recta.fitting.auto import honesty
from recta.fitting.auto.folds import Searches
from recta.fitting.auto.labels import with_labels
from recta.fitting.auto.sampling import Drawn, draw
from recta.fitting.fit import fit_model
from recta.fitting.fitted import Fitted
from recta.fitting.job import Job
from recta.fitting.preparation import prepare, settle, with_columns_found
from recta.fitting.series import Scheme, scheme_for
from recta.model.options import FitOptions
from recta.model.results import SearchReport
from recta.options import flag

LEAST_ROWS = 8
FOLDS, MOST_FOLDS = 5, 20


def find_model(job: Job, formula: Formula, options: FitOptions) -> Fitted:
    """`formula` has the target and the columns to choose from."""
    _check(options)
    options = replace(with_columns_found(options, job.source), missing="fill", unseen="average")
    settled = settle(job.source, formula, options)
    settled = with_labels(job.source, settled, options)
    scheme = scheme_for(job.source, [settled.design], options)
    dataset = prepare(job, settled.design, replace(options, folds=options.folds or FOLDS), scheme)
    drawn, design, folds = draw(dataset, options.seed), dataset.reader.design, dataset.reader.folds
    if drawn is None or drawn.rows < LEAST_ROWS:
        raise RectaError(
            "A search needs at least {least} rows that have the target, and this table has {n}. "
            "Name a predictor or two yourself, with `recta fit`.",
            least=LEAST_ROWS,
            n=drawn.rows if drawn else 0,
        )
    leaks = _leaks(design, drawn, design.predictors())
    while True:
        searches = Searches(design, drawn, scheme, leaks)
        plain, chosen, outcomes = searches.run(options.folds != 0, job.threads or core_count())
        if not (more := _leaks(design, drawn, searches.columns(chosen))):
            break
        leaks += more
    del searches, dataset  # and the memory that they hold, before the fit takes its own

    terms = " + ".join(chosen.terms) or "1"
    found = Formula(f"{chosen.scale.of(design.target.source)} ~ {terms}", float("inf"))
    options = replace(options, floor=chosen.limits.floor, ceiling=chosen.limits.ceiling)
    fitted = fit_model(job, found, _reproducing(job, found, options, scheme), scheme=scheme)
    scored = sum(len(one.held_out) for one in outcomes)
    offered = {*design.predictors(), *(left.column for left in settled.left_out)}
    report = SearchReport(
        [name for name in job.source.formats if name in offered],
        honesty.scored_steps(drawn, plain, chosen, outcomes),
        len(drawn.target),
        scored,
    )
    known: dict[str, object] = {"search": report, "test": fitted.test}
    if outcomes and folds:
        known["cv"] = honesty.nested_scores(fitted.model, folds, drawn, chosen.scale, outcomes)
        if not fitted.test:
            misses = honesty.misses(drawn, outcomes)
            known["usual_miss"] = misses.median
            known["original"] = misses.scores if chosen.scale.function else None
    left_out = [*settled.left_out, *(LeftOut(name, "leak") for name in leaks)]
    return Fitted(fitted.model, fitted.origin, fitted.rows, left_out, fitted.kept, known)


def _check(options: FitOptions) -> None:
    taken = {*options.keywords_of_search(), "missing", "unseen"}
    if fixed := [name for name in options.given() if name not in taken]:
        raise RectaError(
            "`recta auto` chooses the model and gives no tests, so it does not take {option}. "
            "Use that with `recta fit`.",
            option=flag(fixed[0]),
        )
    if (options.folds or 0) > MOST_FOLDS:
        raise RectaError(
            "`recta auto` searches again for each fold, and takes at most {n}.", n=MOST_FOLDS
        )


def _leaks(design: Design, drawn: Drawn, columns: list[str]) -> list[str]:
    """The check needs rows that lack nothing, so it also looks without the sparse columns."""
    frame, found = drawn.frame, list[str]()
    for most_missing in (MOST_MISSING, 1.0):
        among = [name for name in columns if frame[name].null_count() <= most_missing * len(frame)]
        while leak := leak_among(design, frame, [name for name in among if name not in found]):
            found.append(leak.evidence["column"])
    return found


def _reproducing(job: Job, formula: Formula, options: FitOptions, scheme: Scheme) -> FitOptions:
    """The options with which `recta fit` would hold out the same rows for this formula."""
    if scheme_for(job.source, [settle(job.source, formula, options).design], options) == scheme:
        return options
    return replace(options, time=scheme.time) if scheme.time else replace(options, shuffle=True)
