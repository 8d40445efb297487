"""Making a chart's text stay text: never mathematics, and never a glyph that no font has."""

from __future__ import annotations

from functools import cache
from typing import Any

from matplotlib.font_manager import findfont, fontManager, get_font
from matplotlib.text import Text
from matplotlib.ticker import FixedFormatter

from recta.report.charts.style import axes_of

_BUNDLED = "DejaVu Sans"
_LAST_CYRILLIC = "\u04ff"


def settle(ax: Any, keep_glyphs: bool) -> None:
    """`keep_glyphs` is for SVG, whose viewer may have fonts that matplotlib lacks."""
    texts = ax.findobj(Text)
    formatters = (axis.get_major_formatter() for axis in axes_of(ax))
    named = [formatter for formatter in formatters if isinstance(formatter, FixedFormatter)]
    written = [text.get_text() for text in texts] + [name for one in named for name in one.seq]
    families = {sign: _family_with(sign) for sign in set("".join(written)) if not sign.isascii()}
    others = sorted({family for family in families.values() if family and family != _BUNDLED})
    boxes = {ord(sign): "□" for sign, family in families.items() if not (family or keep_glyphs)}
    for text in texts:
        text.set_parse_math(False)
        text.set_usetex(False)
        text.set_text(text.get_text().translate(boxes))
        if families:
            text.set_fontfamily([*text.get_fontfamily(), _BUNDLED, *others])
        if others or max(text.get_text().replace("…", ""), default="") > _LAST_CYRILLIC:
            text.set_fontweight("normal")  # bold faces have fewer scripts
    for formatter in named:
        formatter.seq = [name.translate(boxes) for name in formatter.seq]


@cache
def _family_with(sign: str) -> str | None:
    if get_font(findfont(_BUNDLED)).get_char_index(ord(sign)):
        return _BUNDLED
    return next((name for name, signs in _installed().items() if ord(sign) in signs), None)


@cache
def _installed() -> dict[str, set[int]]:
    """The characters of each upright font, but for the one that draws a box for any of them."""
    fonts = {}
    for entry in sorted(fontManager.ttflist, key=lambda entry: entry.name):
        is_plain = (entry.style, entry.weight) == ("normal", 400)
        if is_plain and entry.name not in fonts and "lastresort" not in entry.fname.lower():
            try:
                fonts[entry.name] = set(get_font(entry.fname).get_charmap())
            except (OSError, RuntimeError):
                continue  # removed or damaged since matplotlib listed it
    return fonts
