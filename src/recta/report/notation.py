"""Mathematics written once, and shown as lines of text or as MathML."""

from __future__ import annotations

import re
from html import escape

from rich.cells import cell_len

from recta.structs import struct

_TOKEN = re.compile(r"x̄|[A-Za-z]{3,}|[0-9]+|\S")
_SCRIPTS = {
    "²": ("msup", "<mn>2</mn>"),
    "ᵀ": ("msup", '<mi mathvariant="normal">T</mi>'),
    "ⱼ": ("msub", '<mi class="letter">j</mi>'),
}


@struct
class Verbatim:
    """A number or a user's name: shown as it is, and never read as symbols."""

    text: str


@struct
class Fraction:
    over: Piece
    under: Piece


@struct
class Matrix:
    rows: list[list[str]]


#: A string holds symbols, such as "Σ(y − ŷ)²". A tuple is pieces side by side.
Piece = str | Verbatim | Fraction | Matrix | tuple["Piece", ...]


class Equality:
    """Sides that are all equal. A long one may be broken at its equals signs."""

    def __init__(self, *sides: Piece) -> None:
        self.sides = [sides[0], *(("= ", side) for side in sides[1:])]

    def lines(self, width: int) -> list[str]:
        lines: list[str] = []
        block = _block(self.sides[0])
        for side in map(_block, self.sides[1:]):
            if cell_len(block[0] + side[0]) < width:
                block = _beside([block, [" "], side])
            else:
                lines, block = lines + block, _beside([["  "], side])
        return [line.rstrip() for line in lines + block]

    def mathml(self) -> str:
        return "".join(f'<math displaystyle="true">{_mathml(side)}</math>' for side in self.sides)


def _block(piece: Piece) -> list[str]:
    """Lines of equal width."""
    if isinstance(piece, str | Verbatim):
        return [piece if isinstance(piece, str) else piece.text]
    if isinstance(piece, Fraction):
        return _block((piece.over, " / ", piece.under))
    if isinstance(piece, tuple):
        return _beside(list(map(_block, piece)))
    widths = [max(map(cell_len, column)) for column in zip(*piece.rows, strict=True)]
    ends = ["[]"] if len(piece.rows) == 1 else ["⎡⎤", *["⎢⎥"] * (len(piece.rows) - 2), "⎣⎦"]
    return [
        left
        + "  ".join(" " * (w - cell_len(cell)) + cell for cell, w in zip(row, widths, strict=True))
        + right
        for row, (left, right) in zip(piece.rows, map(tuple, ends), strict=True)
    ]


def _beside(blocks: list[list[str]]) -> list[str]:
    height = max(map(len, blocks))

    def centred(block: list[str]) -> list[str]:
        blank, above = " " * cell_len(block[0]), (height - len(block)) // 2
        return [blank] * above + block + [blank] * (height - len(block) - above)

    return ["".join(parts) for parts in zip(*map(centred, blocks), strict=True)]


def _mathml(piece: Piece) -> str:
    if isinstance(piece, Verbatim):
        return f"<mn>{escape(piece.text)}</mn>"
    if isinstance(piece, Fraction):
        return f"<mfrac>{_mathml(piece.over)}{_mathml(piece.under)}</mfrac>"
    if isinstance(piece, Matrix):
        rows = ("".join(f"<mtd>{_mathml(Verbatim(c))}</mtd>" for c in row) for row in piece.rows)
        return "<mtable>" + "".join(f"<mtr>{row}</mtr>" for row in rows) + "</mtable>"
    return "<mrow>" + "".join(_elements(piece)) + "</mrow>"


def _elements(piece: Piece) -> list[str]:
    if isinstance(piece, tuple):
        return [element for part in piece for element in _elements(part)]
    if not isinstance(piece, str):
        return [_mathml(piece)]
    elements: list[str] = []
    for token in _TOKEN.findall(piece):
        if token in _SCRIPTS:
            tag, script = _SCRIPTS[token]
            elements[-1] = f"<{tag}>{elements[-1]}{script}</{tag}>"
        elif token == "Σ":
            elements.append('<mo largeop="false" lspace="0.1em" rspace="0.1em">∑</mo>')
        elif token in "()[]|‖∂∇":
            elements.append(f'<mo stretchy="false" lspace="0" rspace="0">{token}</mo>')
        elif token == "½":
            elements.append(_mathml(Fraction("1", "2")))
        elif token == "=":
            elements.append('<mo lspace="0.28em" rspace="0.28em">=</mo>')
        elif token == "x̄" or (token.isalpha() and len(token) == 1):
            # Accents stay in the letter, as <mover> loses them on a system with no font for maths.
            elements.append(f'<mi class="letter">{token}</mi>')
        else:
            tag = "mn" if token.isdigit() else "mi" if token.isalpha() else "mo"
            elements.append(f"<{tag}>{escape(token)}</{tag}>")
    return elements
