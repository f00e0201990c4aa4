"""The base of every part's settings, and the limits that several parts share."""

import posixpath
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator


class Settings(BaseModel):
    """Refuses unknown keys. Building is deferred so that commands start quickly."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", defer_build=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )


def setting(default: Any, description: str, **constraints: Any) -> Any:
    """A field whose description goes into the config reference."""
    return Field(default, description=description, **constraints)


class Limits(Settings):
    test_seconds: float = setting(600, "Time for one run of the tests.", gt=0)
    build_seconds: float = setting(1800, "Time to build an environment or install an agent program.", gt=0)
    trial_seconds: float = setting(1800, "Time for one attempt; what the agent left is graded.", gt=0)
    trial_usd: float = setting(5, "Spend on one trial.", gt=0)
    run_usd: float = setting(50, "Spend on a whole run or sweep, across resumes.", gt=0)
    trial_tokens: int = setting(5_000_000, "Tokens in and out for one trial; also bounds unpriced models.", gt=0)
    run_tokens: int = setting(200_000_000, "Tokens in and out for a whole run or sweep.", gt=0)
    output_tokens: int = setting(16_000, "Tokens in one reply.", gt=0)
    steps: int = setting(100, "Model calls in one trial.", gt=0)
    stall_seconds: float = setting(600, "Silence from a provider after which a call is tried again.", gt=0)
    reply_mb: float = setting(64, "Size of one request to a provider, or of its reply.", gt=0)
    memory_mb: int = setting(8192, "Memory of one sandbox.", ge=16)
    disk_mb: int = setting(4096, "Files written in one sandbox, which are held in memory.", ge=1)
    processes: int = setting(2048, "Processes and threads in one sandbox.", ge=8)
    output_mb: float = setting(64, "Output of one command.", gt=0)
    patch_mb: float = setting(16, "Size of one patch.", gt=0)
    report_mb: float = setting(256, "Size of the test reports of one run of the tests.", gt=0)


class EnvironmentSettings(Settings):
    """Each part that is set replaces the one inferred from the project's files."""

    toolchain: str | None = setting(None, "A name under `toolchains`. Unset: chosen from each change's tests.")
    root: str | None = setting(None, "The project's folder inside the repository.")
    runtime: str | None = setting(None, "Version of the interpreter or compiler, such as `3.12`.")
    date: str | None = setting(None, "Resolve dependencies as of this day (YYYY-MM-DD).", pattern=r"^\d{4}-\d\d-\d\d$")
    packages: tuple[str, ...] = setting((), "Packages to install beside the inferred ones.")
    system_packages: tuple[str, ...] = setting((), "Debian packages. Docker installs them; bubblewrap uses the host's.")
    install: str | None = setting(None, "Installs dependencies into `$OWNBENCH_ENV`, once, with network.")
    build: str | None = setting(None, "Builds or installs the project, offline, for each tree.")
    generate: str | None = setting(None, "Makes generated files, offline, after the build.")
    service: str | None = setting(None, "Starts a service inside the sandbox before the tests, then returns.")
    test: str | None = setting(None, "Runs the tests, in place of the inferred test runner.")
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
    def _from_the_top(cls, value: str | None) -> str | None:
        return value and posixpath.normpath(f"/{value.strip('/')}")[1:]

    @field_validator("runtime", mode="before")
    @classmethod
    def _refuse_a_rounded_version(cls, value: object) -> object:
        if isinstance(value, float):
            raise ValueError('put the version in quotes, as YAML reads 3.10 as 3.1: "3.10"')
        return value
