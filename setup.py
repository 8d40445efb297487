"""Builds the C kernel. It is optional: without a compiler, recta computes with NumPy."""

import sys

from setuptools import Extension, setup

# Contraction would fuse the very operations whose rounding errors the kernel collects.
FLAGS = [] if sys.platform == "win32" else ["-O3", "-ffp-contract=off", "-fno-math-errno"]

setup(
    ext_modules=[
        Extension(
            "recta.core._kernel",
            ["src/recta/core/_kernel.c"],
            depends=["src/recta/core/_kernel_body.h"],
            extra_compile_args=FLAGS,
            py_limited_api=True,
            optional=True,
        )
    ],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
