import pytest

from recta.core import routes

ROUTES = {
    "careful": ("", {}),
    "fast": ("", {"SMALL": 0}),
    "plain": ("", {"SMALL": 0, "LARGE": 0, "SLIM": 0}),
    "blas": ("", {"SMALL": 0, "LARGE": 0, "SLIM": 0, "WIDE": 0}),
    "numpy": ("numpy", {}),
    "numpy blas": ("numpy", {"SMALL": 0, "LARGE": 0}),
}


@pytest.fixture(params=ROUTES)
def route(request, monkeypatch):
    """Makes a small table take the route that a large or wide one would try first."""
    build, limits = ROUTES[request.param]
    monkeypatch.setenv("RECTA_KERNEL", build)
    for name, value in limits.items():
        monkeypatch.setattr(routes, name, value)
