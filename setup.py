"""Builds the C kernel. It is optional: without a compiler, recta computes with NumPy."""

import sys

from setuptools import Extension, setup

# Contraction would fuse the very operations whose rounding errors the kernel collects.
GCC = ["-O3", "-ffp-contract=off", "-fno-math-errno"]
# MSVC knows `restrict` only from C11. Since Visual Studio 2022, /fp:precise does not contract.
MSVC = ["/std:c11", "/fp:precise"]

setup(
    ext_modules=[
        Extension(
            "recta.core._kernel",
            ["src/recta/core/_kernel.c"],
            depends=["src/recta/core/_kernel_body.h"],
            extra_compile_args=MSVC if sys.platform == "win32" else GCC,
            py_limited_api=True,
            optional=True,
        )
    ],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
