import pickle
from dataclasses import field, replace

from recta.structs import struct


@struct
class Point:
    x: float
    label: str = field(default="", compare=False)


@struct
class Marked(Point):
    pass


@struct(eq=False)
class Lone:
    x: float


def test_equality_goes_by_the_class_and_the_compared_fields():
    assert {Point(1, "a"), Point(1.0, "b"), pickle.loads(pickle.dumps(Point(1)))} == {Point(1)}
    assert Point(1) != Marked(1)
    assert replace(Point(1), x=2) == Point(2) != Point(1)
    assert Lone(1) != Lone(1)


def test_it_prints_as_a_dataclass_does():
    assert repr(Marked(1, "a")) == "Marked(x=1, label='a')"
