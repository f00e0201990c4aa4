"""What a source of tasks is, and the built-in ones. They are light to import; their work is done elsewhere."""

from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from runner.config.schema.tasks import CurationSettings
from runner.settings import setting
from runner.tasks.sources.origins import Origin

if TYPE_CHECKING:
    from runner.storage.home import Home
    from runner.tasks.sources.context import Collected, SourceContext


class TaskSource(CurationSettings):
    """Subclass this, and name the class in a file under conf/tasks/."""

    follows_history: ClassVar[bool] = False  # new commits may change its tasks, so a resumed run keeps those it had

    def origin(self, repo: str | None, home: "Home") -> Origin:
        """Quick. Raises SetupError if the source is not there."""
        raise NotImplementedError

    def collect(self, collector: "SourceContext") -> "Collected":
        raise NotImplementedError


class GitTasks(TaskSource):
    follows_history = True
    max_commits: int = setting(200, "How many first-parent commits back to look.", ge=1)
    ref: str = setting("HEAD", "The branch, tag or commit to look back from.", pattern=r"^[^-]")

    def origin(self, repo: str | None, home: "Home") -> Origin:
        from runner.tasks.sources.origins import repository_origin

        return repository_origin(repo, home)

    def collect(self, collector: "SourceContext") -> "Collected":
        from runner.tasks.mining.candidates import mine

        return mine(collector, self.ref, self.max_commits)


class FolderTasks(TaskSource):
    path: Path = setting(Path("tasks"), "A folder of task folders, or one task folder.")

    def origin(self, repo: str | None, home: "Home") -> Origin:
        from runner.tasks.sources.origins import folder_origin

        return folder_origin(self.path)

    def collect(self, collector: "SourceContext") -> "Collected":
        from runner.tasks.sources.folders import collect_folders

        return collect_folders(collector, self.path)


class InstanceTasks(TaskSource):
    path: Path = setting(Path("instances.jsonl"), "SWE-bench instances, as JSON Lines or JSON.")

    def origin(self, repo: str | None, home: "Home") -> Origin:
        from runner.tasks.sources.origins import instances_origin

        return instances_origin(self.path, repo, home)

    def collect(self, collector: "SourceContext") -> "Collected":
        from runner.tasks.sources.instances import collect_instances

        return collect_instances(collector, self.path)
