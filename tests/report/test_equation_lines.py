"""A long equation breaks between its terms, whether or not they have a coefficient."""

import pytest

from recta.report.markup import HtmlScreen
from recta.report.screen import Screen

SHAPES = ["+ 2.5·column_{}", "- 0.1·I(a + column_{})", "+ s(column_{})", "+ shrink(column_{})"]


@pytest.mark.parametrize("shape", SHAPES)
def test_a_long_equation_fits_the_terminal_and_keeps_its_terms_whole(shape):
    terms = [shape.format(number) for number in range(20)]
    screen = Screen()
    screen.equation(text := " ".join(["y = 3", *terms]))
    assert max(map(len, str(screen).splitlines())) <= screen.width
    assert all(term in str(screen) for term in terms)
    assert str(screen).split() == text.split()


@pytest.mark.parametrize("shape", SHAPES)
def test_the_page_may_break_an_equation_before_each_term(shape):
    screen = HtmlScreen()
    screen.equation(" ".join(["y = 3", *(shape.format(number) for number in range(20))]))
    assert str(screen).count("<span>") == 21
