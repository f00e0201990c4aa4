"""What a source of tasks is, and the built-in ones. They are light to import; their work is done elsewhere."""

from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from runner.config.schema.tasks import CurationSettings
from runner.settings import setting
from runner.storage.home import Home
from runner.tasks.sources.origins import Origin, folder_origin, instances_origin, repository_origin

if TYPE_CHECKING:
    from runner.tasks.sources.context import SourceContext, SourceResult


class TaskSource(CurationSettings):
    """Subclass this, and name the class in a file under conf/tasks/."""

    follows_history: ClassVar[bool] = False  # new commits may change its tasks, so a resumed run keeps those it had

    def origin(self, repo: str | None, home: Home) -> Origin:
        """Say, quickly, where the tasks are. Raises SetupError if they are not there."""
        raise NotImplementedError

    def collect(self, context: "SourceContext") -> "SourceResult":
        """Find candidates. They are validated afterwards."""
        raise NotImplementedError


class GitTasks(TaskSource):
    """`tasks=git`: a repository's merged changes."""

    follows_history = True
    max_commits: int = setting(200, "How many first-parent commits back to look.", ge=1)
    ref: str = setting("HEAD", "The branch, tag or commit to look back from.", pattern=r"^[^-]")

    def origin(self, repo: str | None, home: Home) -> Origin:
        return repository_origin(repo, home)

    def collect(self, context: "SourceContext") -> "SourceResult":
        from runner.tasks.sources.commits import collect_commits

        return collect_commits(context, self.ref, self.max_commits)


class FolderTasks(TaskSource):
    """`tasks=dir`: task folders that someone wrote."""

    path: Path = setting(Path("tasks"), "A folder of task folders, or one task folder.")

    def origin(self, repo: str | None, home: Home) -> Origin:
        return folder_origin(self.path)

    def collect(self, context: "SourceContext") -> "SourceResult":
        from runner.tasks.sources.folders import collect_folders

        return collect_folders(context, self.path)


class InstanceTasks(TaskSource):
    """`tasks=swebench`: a file of SWE-bench instances."""

    path: Path = setting(Path("instances.jsonl"), "SWE-bench instances, as JSON Lines or JSON.")

    def origin(self, repo: str | None, home: Home) -> Origin:
        return instances_origin(self.path, repo, home)

    def collect(self, context: "SourceContext") -> "SourceResult":
        from runner.tasks.sources.instances import collect_instances

        return collect_instances(context, self.path)
