"""`python -m runner`, and the `ownbench` script."""

import os
import sys


def main() -> None:
    # `python -m` puts the working folder first. That is the user's repository, whose modules must not replace ours.
    own_folder = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    if sys.path and os.path.abspath(sys.path[0]) == os.getcwd() != own_folder:
        del sys.path[0]
    from runner.cli.program import run_program

    status = run_program(sys.argv[1:])
    sys.stdout.flush()
    sys.stderr.flush()
    sys.exit(status)


if __name__ == "__main__":
    main()
