"""A root with few columns, for a model whose widest category has many levels."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from recta.design.layout import Layout
from recta.solvers.ols import norms
from recta.vcov.covariance import Covariance


def widest_category(layout: Layout) -> range:
    """The columns of the widest term of which a row has at most one."""
    terms, parts = layout.design.terms, layout.design.parts_of
    spans = (span for i, span in layout.spans.items() if terms[i].categories and len(parts[i]) == 1)
    return max(spans, key=len, default=range(0))


def packed(covariance: Covariance, exclusive: range) -> Covariance:
    """The same error for each single case, from a triangular root.

    A case has at most one of the `exclusive` columns. So what each of those has outside the span
    of the others' rows counts only by its norm, which goes in `own`.
    """
    first, places = len(covariance.root) - len(covariance.origin), np.array(exclusive, int)
    slopes, origin = covariance.slope_root, covariance.origin.copy()
    height = covariance.at_origin - origin[places] @ slopes[places]
    origin[places] = 0.0
    shared = np.vstack([height, np.delete(slopes, places, axis=0)])
    sizes = norms(shared)
    basis, upper = np.linalg.qr((shared[sizes > 0] / sizes[sizes > 0, None]).T)
    triangle = np.zeros((len(shared), basis.shape[1]))
    triangle[sizes > 0] = upper.T * sizes[sizes > 0, None]
    root = covariance.root @ basis
    root[first + np.delete(np.arange(len(slopes)), places)] = triangle[1:]
    own = np.zeros(len(root)) if covariance.own is None else covariance.own.copy()
    outside = norms(slopes[places] - root[first + places] @ basis.T)
    own[first + places] = np.hypot(own[first + places], outside)
    return replace(
        covariance,
        root=root,
        at_origin=triangle[0],
        origin=origin,
        own=own,
        is_complete=covariance.is_complete and not len(places),
    )
