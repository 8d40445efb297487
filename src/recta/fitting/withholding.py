"""A fit that may be handed to others: one from which no single row can be worked out.

The sums of a level with one or two rows are those rows. So, once inverted, is the covariance, and
so is what remains of a column's mean after the other levels' are taken away.
"""

from __future__ import annotations

import hashlib
from dataclasses import replace

import numpy as np

from recta.design.cell_sums import PAIR_BASE
from recta.design.tally import Key
from recta.fitting.fitted import Fitted
from recta.model.extrapolation import Extent, Relations
from recta.model.model import Model
from recta.model.notes import LEAST_FOR_A_RANGE
from recta.model.profile import Profile
from recta.model.results import Finding
from recta.solvers.levels import least_squares_of
from recta.solvers.ols import norms
from recta.vcov.covariance import Covariance
from recta.vcov.packing import packed, widest_category

#: The sums of fewer rows than this give them away.
LEAST_ROWS = LEAST_FOR_A_RANGE
#: The figures that a withheld fit carries as they are, since it could not work them out.
_CARRIED = (
    "test",
    "pinball",
    "search",
    "cv",
    "original",
    "usual_miss",
    "train",
    "importances",
    "path",
    "calibration",
    "timeline",
    "instruments",
)


def gives_rows_away(model: Model) -> bool:
    if model.design.is_econometric:
        has_lone = model.effects and any(len(one.lone) for one in model.effects.each)
        return bool(has_lone) or _singles_rows_out(model)
    if model.sums is None:
        # A wide table's model has only its columns' means, but that of x:g may be one row's x.
        places = (model.layout.place.get(key) for key in _rare_slopes(model))
        return any(model.profile.spread[place] for place in places if place is not None)
    if model.design.penalised_terms:  # a knot or a cell of a surface may have one row near it
        return True
    tally = model.sums.tally
    if (
        model.profile.rows < LEAST_ROWS
        or (tally.sizes[0, :, 0] < LEAST_ROWS).any()
        or _rare_flags(model)
    ):
        return True
    # With a slope for each level, two categories' shared sums hold those of a number.
    has_numbers = np.array([bool(model.design.parts[part].numbers) for part, _ in tally.keys], bool)
    are_bare = ~has_numbers[tally.pairs // PAIR_BASE] & ~has_numbers[tally.pairs % PAIR_BASE]
    weights = tally.among.high[0][are_bare] * (model.profile.rows / model.profile.weight)
    return bool(has_numbers.any() and (weights < LEAST_ROWS - 0.5).any())


def shareable(fitted: Fitted) -> Fitted:
    """The fit itself, or one without its sums if those would give rows away.

    That one predicts the same values. Its intervals are the same too, but for those of the rare
    levels, which are a little wider.
    """
    model = fitted.model
    if not gives_rows_away(model):
        return fitted
    # Noise that only the holder of the sums could draw again.
    secret = hashlib.sha256(np.concatenate([model.profile.mean, model.profile.spread]).tobytes())
    random = np.random.default_rng(list(secret.digest()))
    exposed = _exposed_columns(model)
    if model.design.penalised_terms:
        public, robust = replace(model, covariance=_errors_alone(model), sums=None), None
    elif model.design.is_econometric:
        public, robust = _without_single_rows(model), None
    elif model.sums is None:
        public, robust = model, None
    else:
        directions = _rare_directions(model)
        covariance, robust = (
            one and _blurred(one, model, *directions) for one in (model.covariance, fitted.robust)
        )
        public = replace(model, covariance=covariance, sums=None)
    public = replace(public, profile=_rough(model, exposed, random))
    known = {name: getattr(fitted, name) for name in _CARRIED} | {
        "terms": fitted.terms,
        "robust": robust,
        "extent": _rough_extent(fitted, exposed, random),
        "findings": [_without_relation(finding, model, exposed) for finding in fitted.findings],
        "sketch": None,
        "baseline": fitted.baseline and fitted.baseline.rounded(),
    }
    return Fitted(
        public, replace(fitted.origin, fingerprints=()), fitted.rows, fitted.left_out, None, known
    )


def _singles_rows_out(model: Model) -> bool:
    is_complete = model.covariance is not None and model.covariance.is_complete
    return is_complete and (model.profile.rows < LEAST_ROWS or bool(_exposed_columns(model).any()))


def _without_single_rows(model: Model) -> Model:
    """An econometric model has no sums, but the inverse of its covariance would be some.

    An effect is a mean of residuals, which hides its rows unless it has only one.
    """
    covariance, estimate = model.covariance, model.estimate
    if _singles_rows_out(model):
        covariance = _errors_alone(model)
    if effects := estimate.effects:
        estimate = replace(estimate, effects=effects.without_lone_levels())
    return replace(model, covariance=covariance, estimate=estimate)


def _errors_alone(model: Model) -> Covariance | None:
    if (covariance := model.covariance) is None:
        return None
    root, errors = np.zeros((len(covariance.root), 1)), norms(covariance.root)
    origin = _rounded_up(np.abs(model.profile.mean[:-1])) * np.sign(model.profile.mean[:-1])
    origin[_exposed_columns(model)] = 0.0
    return replace(
        covariance, root=root, at_origin=root[0], origin=origin, own=errors, is_complete=False
    )


def _rare_flags(model: Model) -> dict[int, bool]:
    """The dense parts that are 0 or 1, and one of those in under three rows: whether that is 1."""
    parts: list[int | None]
    if model.sums is None:
        profile = model.profile
        parts = [None if column.levels else column.part for column in model.layout.columns]
        low, high, mean, spread = profile.minimum, profile.maximum, profile.mean, profile.spread
    else:
        dense, parts = model.sums.tally.dense[0], [*model.design.dense_parts]
        low, high, mean, spread = dense.minimum, dense.maximum, dense.mean(), dense.spread()
    places = np.flatnonzero((low == 0) & (high == 1))
    places = places[places < len(parts)]
    shares, variances = mean[places], np.square(spread[places]) / model.profile.weight
    is_flag = np.isclose(variances, shares * (1 - shares), rtol=1e-9, atol=0)
    is_rare = np.minimum(shares, 1 - shares) * model.profile.rows < LEAST_ROWS - 0.5
    found = zip(places[is_flag & is_rare].tolist(), shares[is_flag & is_rare].tolist(), strict=True)
    return {part: share < 0.5 for place, share in found if (part := parts[place]) is not None}


def _rare_cells(model: Model) -> list[int]:
    cells = model.profile.cells.items()
    parts = model.design.parts
    return [
        at
        for at, ((part, _), (rows, _)) in enumerate(cells)
        if rows < LEAST_ROWS and parts[part].term in model.layout.spans
    ]


def _rare_slopes(model: Model) -> list[Key]:
    keys = list(model.profile.cells)
    return [keys[at] for at in _rare_cells(model) if model.design.parts[keys[at][0]].numbers]


def _exposed_columns(model: Model) -> np.ndarray:
    """Which of the model's columns belong to a term that singles some rows out."""
    keys = list(model.profile.cells)
    parts = {*(keys[at][0] for at in _rare_cells(model)), *_rare_flags(model)}
    terms = {model.design.parts[part].term for part in parts}
    return np.array([column.term in terms for column in model.layout.columns], bool)


def _rare_directions(model: Model) -> tuple[list[int], np.ndarray]:
    """The changes of the coefficients that move the predictions of rare rows alone.

    They are the slopes of the rare levels' own columns, and for each rare reference level a row of
    changes: to the height at the summary's shift, and then to each slope.
    """
    assert model.sums is not None
    layout, tally, fit = model.layout, model.sums.tally, model.least_squares
    own, others = [], []
    for part, is_one in _rare_flags(model).items():
        if (place := layout.place.get((part, ()))) is not None:
            if is_one:
                own.append(place)
            else:
                others.append(
                    np.append(
                        1 - fit.summary.shift[place], -1.0 * (np.arange(layout.width) == place)
                    )
                )
    for at in _rare_cells(model):
        if (place := layout.place.get(tally.keys[at])) is not None:
            own.append(place)
        elif fit.has_intercept or layout.width:
            others.append(_as_combination(model, at))
    return own, np.array(others).reshape(-1, layout.width + 1)


def _as_combination(model: Model, cell: int) -> np.ndarray:
    """The least-squares fit of a cell's column, which is exact as the other columns span it."""
    assert model.sums is not None
    layout, tally = model.layout, model.sums.tally
    places = [layout.place.get((part, ()), -1) for part in model.design.dense_parts]
    places += [
        -1,
        *(
            layout.width if at == cell else layout.place.get(key, -1)
            for at, key in enumerate(tally.keys)
        ),
    ]
    line = least_squares_of(
        layout.single_summary(tally, np.array(places)), model.design.intercept
    ).solution()
    changes = np.append(line.at_origin, line.slopes)
    return changes / (np.abs(changes).max() or 1.0)


def _blurred(
    covariance: Covariance, model: Model, own: list[int], others: np.ndarray
) -> Covariance:
    """What the covariance says of other rows, and for the rare ones an error of two digits."""
    first = int(model.design.intercept)
    rows = np.vstack([covariance.at_origin, covariance.slope_root])
    apart = np.zeros(len(covariance.root)) if covariance.own is None else covariance.own.copy()
    places, intercept = np.array(own, int), covariance.root[:first].copy()
    apart[first + places] = _rounded_up(np.hypot(apart[first + places], norms(rows[1 + places])))
    rows[0] -= covariance.origin[places] @ rows[1 + places]
    rows[1 + places], others[:, 1 + places] = 0.0, 0.0
    origin = covariance.origin.copy()
    origin[places] = 0.0
    if others.any():
        _, sizes, axes = np.linalg.svd(others, full_matrices=False)
        axes = axes[sizes > 1e-9 * sizes[0]]
        along = axes @ rows
        rows = np.hstack([rows - axes.T @ along, axes.T * _rounded_up(norms(along))])
        intercept = (rows[:1] - origin @ rows[1:])[:first]
    blurred = replace(
        covariance,
        root=np.vstack([intercept, rows[1:]]),
        at_origin=rows[0],
        origin=origin,
        own=apart,
        is_complete=False,
    )
    return packed(blurred, widest_category(model.layout))


def _rounded_up(values: np.ndarray) -> np.ndarray:
    unit = 10.0 ** (np.floor(np.log10(np.where(values > 0, values, 1.0))) - 1)
    return np.ceil(values / unit) * unit


def _rough(model: Model, exposed: np.ndarray, random: np.random.Generator) -> Profile:
    """Means and spreads that are off by more than any one row's part in them."""
    profile, terms = model.profile, model.design.terms
    noise = random.normal(size=(2, len(profile.mean))) * min(2 / profile.rows, 0.3)
    mean, spread = profile.mean + noise[0] * profile.sd, profile.spread * np.exp(noise[1])
    has_numbers = [
        bool(terms[c.term].numbers and terms[c.term].categories) for c in model.layout.columns
    ]
    hidden = np.append(exposed & np.array(has_numbers, bool), False)
    mean, spread = np.where(hidden, 0.0, mean), np.where(hidden, 0.0, spread)
    ranges = {
        key: ends
        for key, ends in profile.ranges.items()
        if profile.rows >= LEAST_ROWS
        and not (isinstance(key, tuple) and _level_is_rare(model, *key[1:]))
    }
    low, high = (
        np.sign(end) * _rounded_up(np.abs(end)) for end in (profile.minimum, profile.maximum)
    )
    if model.target_scale.bends:  # the mean of some transformed targets is kept between these
        low[-1], high[-1] = profile.minimum[-1], profile.maximum[-1]
    return replace(profile, mean=mean, spread=spread, minimum=low, maximum=high, ranges=ranges)


def _level_is_rare(model: Model, category: str, level: str) -> bool:
    return any(
        one.label == category and rows[level] < LEAST_ROWS for one, rows in model.level_rows.items()
    )


def _rough_extent(fitted: Fitted, exposed: np.ndarray, random: np.random.Generator) -> Extent:
    ellipsoid, relations = fitted.extent.ellipsoid, fitted.extent.relations
    if ellipsoid:
        size, rank = min(2 / fitted.model.profile.rows, 0.1), ellipsoid.root.shape[1]
        root = ellipsoid.root @ (np.eye(rank) + size * np.triu(random.normal(size=(rank, rank))))
        ellipsoid = replace(ellipsoid, root=root, limit=ellipsoid.limit * (1 + 6 * size))
    if relations:
        kept = ~relations.weights[exposed].any(axis=0)
        places = np.array(relations.redundant)[kept].tolist()
        parts = relations.weights[:, kept], relations.offsets[kept], relations.tolerances[kept]
        relations = Relations(places, relations.origin, *parts) if places else None
    return Extent(ellipsoid, relations)


def _without_relation(finding: Finding, model: Model, exposed: np.ndarray) -> Finding:
    """For a level with one row, "x:g[a] = 47·g[a]" says that its x was 47."""
    hidden = {model.layout.columns[j].name for j in np.flatnonzero(exposed)}
    if (relation := finding.evidence.get("relation")) and hidden & {
        *relation,
        finding.evidence["term"],
    }:
        return replace(finding, evidence={**finding.evidence, "relation": None})
    return finding
