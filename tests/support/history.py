"""Small git histories in which the right answer is known."""

import os
import subprocess
from datetime import UTC, datetime, timedelta


class History:
    """Edits map a path to its content, to None (delete it), or to a pair (replace the first text by the second)."""

    def __init__(self, path, start=datetime(2025, 9, 1, tzinfo=UTC)):
        self.path, self._now = path, start
        path.mkdir(parents=True)
        self.git("init", "--quiet", "--initial-branch=main")

    def git(self, *arguments):
        people = {"NAME": "test", "EMAIL": "test@example.invalid", "DATE": self._now.isoformat()}
        variables = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in people.items()}
        variables |= {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        return subprocess.check_output(["git", *arguments], cwd=self.path, env=variables, stderr=subprocess.DEVNULL)

    def advance(self, *arguments):
        """Run a git command that makes a commit, a day later; gives its id."""
        self._now += timedelta(days=1)
        self.git(*arguments)
        return self.git("rev-parse", "HEAD").decode().strip()

    def commit(self, message, edits):
        self._stage(edits)
        return self.advance("commit", "--quiet", "--allow-empty", "--message", message)

    def merge(self, branch, message):
        return self.advance("merge", "--quiet", "--no-ff", "--message", message, branch)

    def patch(self, base, edits, *options):
        """The diff that makes the edits on a commit."""
        branch = self.git("branch", "--show-current").decode().strip()
        self.git("switch", "--quiet", "--detach", base)
        self._stage(edits)
        diff = self.git("diff", "--staged", "--binary", *options)
        self.git("switch", "--quiet", "--discard-changes", branch)
        return diff

    def _stage(self, edits):
        write_files(self.path, edits)
        self.git("add", "--all", "--force")


def write_files(folder, edits):
    for name, content in edits.items():
        file = folder / name
        if content is None:
            file.unlink()
        elif isinstance(content, tuple):
            text = file.read_bytes().decode()
            assert content[0] in text, f"{name} lacks {content[0]!r}"
            file.write_bytes(text.replace(*content, 1).encode())
        else:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder
