"""A model as SQL, a workbook or a Python file, to run without recta.

`lowering` turns the scoring plan into a Program of named steps. Each target is a Translator: a
table of how it writes the operations that are left, and the way that it names a step.
"""
