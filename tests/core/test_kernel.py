"""Each build of the C kernel against the NumPy route. CI also runs this under AddressSanitizer."""

import numpy as np
import pytest

from recta.core import kernel, routes
from recta.core.kernel import Operands

# A plain sum of n equal terms may lose log2(n) bits: n is up to 64 + 16, or a whole panel.
BITS = {"PLAIN": 47, "BLAS": 41, "FAST": 92, "CAREFUL": 102}
LAYOUTS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "backwards": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "every third": lambda X: np.repeat(np.repeat(X, 3, 0), 2, 1)[::3, ::2],
    "float32": lambda X: X.astype(np.float32),
    "float32 columns": lambda X: np.asfortranarray(X, np.float32),
    "one row repeated": lambda X: np.broadcast_to(X[:1].copy(), X.shape),
}


@pytest.fixture(params=kernel.BUILDS)
def agrees(request, monkeypatch):
    def check(blocks, weights=None, groups=None):
        width = sum(block.shape[1] for block in blocks)

        def rows(build):
            monkeypatch.setenv("RECTA_KERNEL", build)
            return Operands(blocks, weights, groups, np.arange(width) / 8, 2.0 ** np.arange(width))

        reference = rows("numpy")
        right = routes.SLICED.products(reference)
        length = np.sqrt(np.einsum("gii->gi", right.high))
        for name, bits in BITS.items():
            table = rows(request.param)
            error = np.abs((getattr(routes, name).products(table) - right).high)
            assert (error <= 2.0**-bits * length[:, None] * length[..., None]).all(), name
            assert table.minimum.tolist() == reference.minimum.tolist()
            assert table.maximum.tolist() == reference.maximum.tolist()

    return check


def test_every_tail_length(agrees):
    X = np.random.default_rng(0).standard_normal((4400, 3))
    for rows in (*range(1, 35), *range(247, 274), 511, 512, 513, 4095, 4096, 4097, 4400):
        agrees([X[:rows].copy()])


def test_every_shape_of_the_last_tile(agrees):
    X = np.random.default_rng(1).standard_normal((300, 26))
    for width in range(1, 27):
        agrees([X[:, :width].copy()])


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("rows", [5, 256, 777, 3100])
def test_every_layout_with_weights_and_groups(agrees, layout, rows):
    random = np.random.default_rng(rows)
    blocks = [LAYOUTS[layout](random.standard_normal((rows, width))) for width in (6, 1)]
    weights, groups = random.uniform(0.5, 2, rows), (random.integers(0, 3, rows) * 2, 6)
    agrees(blocks)
    agrees(blocks, weights)
    agrees(blocks, None, groups)
    agrees(blocks, weights, groups)


def test_the_kernel_can_be_turned_off(monkeypatch):
    monkeypatch.setenv("RECTA_KERNEL", "numpy")
    assert kernel.kernel_name() == "NumPy"
