"""Times ownbench, the floor and its peers on the same work, and prints one table. See docs/figures.md."""

import argparse
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "tests"))

import peers
import real
import scale
import startup
import tiny
import waiting
from timing import Place

PARTS = {part.__name__: part for part in (tiny, real, waiting, startup, scale)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of: {', '.join(PARTS)}")
    parser.add_argument("--repository", help="a clone of a pytest project, for `real`")
    peers.add_options(parser)
    parser.add_argument("--work", type=Path, help="where to keep files; a new folder if unset")
    options = parser.parse_args()
    work = options.work or Path(tempfile.mkdtemp(prefix="speed-"))
    print("| Work | ownbench | Against | Its figure | Ratio |\n|---|---|---|---|---|")
    for name in options.parts or PARTS:
        for row in PARTS[name].measure(Place(work / name), options):
            print(row, flush=True)


main()
