"""Cases, and how their contestants are timed: in turns, with each one's best time counting."""

import math
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

#: A contestant that takes longer than this runs once.
SLOW_SECONDS = 5
#: A busy spell of the host outlasts three turns of so brief a case, so it gets nine.
BRIEF_SECONDS = 0.05
#: The last library's threads spin for a while after it returns.
REST_SECONDS = 0.12

# A child's peak memory starts from its parent's, so a small process stands in between.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Case(NamedTuple):
    name: str
    #: Makes the inputs, and gives the contestants by name: recta's first, and then its peers.
    #: Each is a function to call, a Process or a SelfTimed.
    contestants: Callable[[], dict]
    #: The ratio that is aimed at, of the fastest peer's time to recta's.
    goal: float = 2


class Result(NamedTuple):
    seconds: float
    megabytes: float = 0


@dataclass(frozen=True)
class Sizes:
    quick: bool
    seed: int

    def vary(self, size):
        """The size itself for seed 0, and otherwise one within 30% of it."""
        factor = np.random.default_rng([self.seed, size]).uniform(0.7, 1.3)
        return math.ceil(size * factor) if self.seed else size

    def among(self, sizes):
        """Only the first with --quick."""
        return sizes[:1] if self.quick else sizes


class Process:
    """A whole process, with its start-up and its peak memory."""

    def __init__(self, *command):
        self.command = list(map(str, command))

    def measure(self):
        measured = [sys.executable, "-S", "-c", _MEASURE, *self.command]
        done = subprocess.run(measured, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)
        seconds, kilobytes = map(float, done.stdout.split())
        return Result(seconds, kilobytes / 1000)


class SelfTimed(Process):
    """A process that prints the seconds of the part that counts."""

    def measure(self):
        return Result(float(subprocess.run(self.command, capture_output=True, check=True).stdout))


def command(*arguments):
    return Process(sys.executable, "-m", "recta", *arguments)


def python(script, *arguments):
    return Process(sys.executable, "-c", script, *arguments)


def race(contestants, quick):
    results = {name: [] for name in contestants}
    for turn in range(2 if quick else 9):
        if turn == 3 and any(runs[0].seconds > BRIEF_SECONDS for runs in results.values()):
            break
        for name, contestant in contestants.items():
            if all(result.seconds < SLOW_SECONDS for result in results[name]):
                is_process = isinstance(contestant, Process)
                results[name].append(contestant.measure() if is_process else _called(contestant))
    return {
        name: Result(min(r.seconds for r in runs), max(r.megabytes for r in runs))
        for name, runs in results.items()
    }


def _called(function, at_least=0.05):
    time.sleep(REST_SECONDS)
    times = []
    while sum(times) < at_least:
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return Result(min(times))
