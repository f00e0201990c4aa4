"""What the program's exit status means."""

from enum import IntEnum


class ExitStatus(IntEnum):
    FINISHED = 0
    UNFINISHED = 1  # trials are unscored; the same command goes on with them
    BAD_INPUT = 2
    WORSE = 3  # the candidate is worse than the baseline
    CRASHED = 4  # a fault in ownbench, which says nothing of any model
