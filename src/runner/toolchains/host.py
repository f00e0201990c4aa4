"""Finds the host's programs, for sandboxes that run them."""

import shutil
import subprocess
from pathlib import Path

from runner.errors import SetupError


def install_folder(program: str) -> str:
    """The folder that a program on the PATH was installed in: the one above its `bin`."""
    found = shutil.which(program)
    if not found:
        raise SetupError(f"`{program}` is not on the PATH. Install it, or use sandbox=docker.")
    folder = Path(found).resolve().parent
    prefix = folder.parent if folder.name == "bin" else folder
    # ~/bin and ~/.local/bin are not install folders, and what lies above them is private.
    return str(folder if prefix in (Path.home(), Path.home() / ".local", Path("/")) else prefix)


def host_output(*command: str) -> str:
    """What a program of the host's prints. It runs outside any project, whose files could redirect it."""
    try:
        return subprocess.run(command, cwd="/", capture_output=True, text=True, check=True).stdout.strip()
    except FileNotFoundError:
        raise SetupError(f"`{command[0]}` is not on the PATH. Install it, or use sandbox=docker.") from None
    except subprocess.CalledProcessError as error:
        raise SetupError(f"`{' '.join(command)}` failed: {error.stderr.strip()[-300:]}") from None
