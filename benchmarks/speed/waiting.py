"""Many attempts at once against a slow provider."""

import os
from argparse import Namespace
from collections.abc import Iterator

from support.folders import RIGHT, write_tasks
from support.provider import KEY, KEY_VARIABLE, Provider
from timing import Place, row

TRIALS, AT_ONCE, CALL_SECONDS = 64, 32, 5


def measure(place: Place, options: Namespace) -> Iterator[str]:
    os.environ[KEY_VARIABLE] = KEY
    provider = Provider()
    provider.say(RIGHT)
    words = [*write_tasks(place.new(), TRIALS), *provider.words(), "harness=oneshot", f"workers.generate={AT_ONCE}"]
    place.ownbench("mine", *words)
    place.ownbench(*words, "only=light-1")
    start_up = place.ownbench(*words, "only=light-1").seconds
    provider.delay = CALL_SECONDS
    seconds = place.ownbench(*words).seconds
    assert place.passes() == TRIALS
    work = f"{TRIALS} trials, {AT_ONCE} at once, less {start_up:.1f} s of start-up"
    yield row(work, seconds - start_up, "The waiting alone", TRIALS / AT_ONCE * CALL_SECONDS)
