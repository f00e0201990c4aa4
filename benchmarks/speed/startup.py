"""Commands that should answer at once, against the least that a Hydra program takes."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from functools import partial

from timing import Place, row, timed, typical

MINIMAL = "import hydra\n\n@hydra.main(version_base='1.3')\ndef main(config):\n    print(config)\n\nmain()\n"
TIMES = 11


def measure(place: Place, options: Namespace) -> Iterator[str]:
    (place.path / "minimal.py").write_text(MINIMAL)
    floor = typical(lambda: timed([sys.executable, "minimal.py", "+key=1"], place.path), TIMES)
    place.ownbench("mine", "repo=demo")
    for work, words, status in (
        ("`--help`", ["--help"], 0),
        ("A typo", ["repaets=3"], 2),
        ("`plan`", ["plan", "repo=demo"], 0),
        ("`plan` with a priced model", ["plan", "repo=demo", "model=claude-sonnet"], 0),
    ):
        yield row(work, typical(partial(place.ownbench, *words, status=status), TIMES), "A minimal Hydra app", floor)
