"""A code, such as a postcode, that entered the model as a quantity."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from recta.design.arithmetic import numbers
from recta.design.screening import words_of
from recta.model.evidence import Evidence
from recta.model.results import Finding, warning

_CODE_WORDS = {
    *("zip", "zipcode", "postcode", "postal", "postalcode", "plz", "fips", "ubigeo", "cp"),
    *("code", "codigo", "cod", "clave", "id", "sku", "naics", "sic"),
}


def code_findings(evidence: Evidence) -> Iterator[Finding]:
    """By its name, and by its values: whole numbers that recur, and more than two of them."""
    model, found = evidence.model, []
    for column in filter(None, (model.design.terms[i].column for i in model.layout.terms)):
        words = words_of(column)
        # "Lines of code" and "days in postcode" are quantities.
        if _CODE_WORDS.isdisjoint(words if len(words) < 3 else words[:1]):
            continue
        values = numbers(evidence.rows.frame[column]).astype(float)
        distinct = np.unique(values[np.isfinite(values)])
        if 2 < len(distinct) <= len(values) / 2 and not (distinct % 1).any():
            found.append(column)
    if found:
        yield warning("code_as_number", column=found[0], columns=found)
