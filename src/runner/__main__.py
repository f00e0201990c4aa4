"""`python -m runner`, and the `ownbench` script."""

import gc
import io
import os
import sys


def main() -> None:
    # `python -m` puts the working folder first. That is the user's repository, whose modules must not replace ours.
    own_folder = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    if sys.path and os.path.abspath(sys.path[0]) == os.getcwd() != own_folder:
        del sys.path[0]
    # Most objects come from imports and last to the end, so collecting often, or on the way out, only costs time.
    gc.set_threshold(200_000, 10, 10)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # cron's locale may be ASCII
    from runner.cli.program import run_program

    status = run_program(sys.argv[1:])
    sys.stdout.flush()
    sys.stderr.flush()
    gc.freeze()
    sys.exit(status)


if __name__ == "__main__":
    main()
