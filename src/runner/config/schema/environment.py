"""The keys under `environment`."""

import posixpath
from typing import Self

from pydantic import field_validator, model_validator

from runner.settings import Settings, ShellCode, setting


class EnvironmentSettings(Settings):
    """Each part that is set replaces the one inferred from the project's files."""

    toolchain: str | None = setting(None, "A name under `toolchains`. Unset: chosen from each change's tests.")
    root: str | None = setting(None, "The project's folder inside the repository.")
    runtime: str | None = setting(None, "Version of the interpreter or compiler, such as `3.12`.")
    date: str | None = setting(None, "Resolve dependencies as of this day (YYYY-MM-DD).", pattern=r"^\d{4}-\d\d-\d\d$")
    packages: tuple[str, ...] = setting((), "Packages to install beside the inferred ones.")
    system_packages: tuple[str, ...] = setting((), "Debian packages. Docker installs them; bubblewrap uses the host's.")
    install: ShellCode | None = setting(None, "Installs dependencies into `$OWNBENCH_ENV`, once, with network.")
    build: ShellCode | None = setting(None, "Builds or installs the project, offline, for each tree.")
    generate: ShellCode | None = setting(None, "Makes generated files, offline, after the build.")
    service: ShellCode | None = setting(None, "Starts a service inside the sandbox before the tests, then returns.")
    test: ShellCode | None = setting(None, "Runs the tests, in place of the inferred test runner.")
    report: str | None = setting(None, "Glob of the JUnit XML or TAP files that `test` writes; `-` is TAP on stdout.")
    test_args: tuple[str, ...] = setting((), "More arguments for the inferred test runner.")
    tests: tuple[str, ...] = setting((), "More files to hold out as tests, in .gitignore syntax.")
    sources: tuple[str, ...] = setting((), "Files that look like tests but are source, in .gitignore syntax.")
    dependency_files: tuple[str, ...] = setting((), "More files that the install depends on, in .gitignore syntax.")
    variables: dict[str, str] = setting({}, "Environment variables for builds, tests and agents. Not for secrets.")

    @model_validator(mode="after")
    def _refuse_a_report_without_its_command(self) -> Self:
        if self.report and not self.test:
            raise ValueError("`report` goes with `test`, the command that writes it")
        return self

    @field_validator("root")
    @classmethod
    def _relative_to_the_repository(cls, value: str | None) -> str | None:
        if not value:
            return value
        return posixpath.normpath(f"/{value.strip('/')}").removeprefix("/")

    @field_validator("runtime", mode="before")
    @classmethod
    def _refuse_a_rounded_version(cls, value: object) -> object:
        if isinstance(value, float):
            raise ValueError('put the version in quotes, as YAML reads 3.10 as 3.1: "3.10"')
        return value
