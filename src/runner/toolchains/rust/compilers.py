"""Chooses a Rust compiler: the one that the project pins, where it can be had."""

import re
from functools import cache
from pathlib import Path

from runner.errors import SetupError
from runner.toolchains.base import Project
from runner.toolchains.host import host_output
from runner.toolchains.rust.manifests import read_toml

CHANNEL = re.compile(r"1\.\d+(\.\d+)?|stable|(beta|nightly)(-[\d-]+)?")


@cache
def installed() -> list[Path]:
    """The default one first, then the others that rustup has installed."""
    default = Path(host_output("rustc", "--print", "sysroot"))
    if default.parent.name != "toolchains":
        return [default]
    return [default, *sorted(default.parent.iterdir(), reverse=True)]


@cache
def version_line(compiler: Path) -> str:
    return host_output(str(compiler / "bin/rustc"), "--version")


def pinned_channel(project: Project) -> str:
    """From `environment.runtime`, else from the toolchain file. Empty if neither names one."""
    if runtime := project.settings.runtime:
        if not CHANNEL.fullmatch(runtime):
            raise SetupError(f"environment.runtime={runtime} is no Rust version. Give one such as 1.85 or nightly.")
        return runtime
    text = project.text("rust-toolchain.toml") or project.text("rust-toolchain")
    channel = str(read_toml(text).get("toolchain", {}).get("channel", text.strip()))
    return channel if CHANNEL.fullmatch(channel) else ""


def image(channel: str) -> str:
    if channel.startswith("nightly"):
        return "rustlang/rust:nightly"
    return f"rust:{channel}" if channel.startswith("1") else "rust:1"


def on_host(project: Project, channel: str) -> Path:
    """The pinned compiler; else any nightly for a nightly, and the default for a release."""
    if not channel:
        return installed()[0]
    if pinned := _find(channel):
        return pinned
    if project.settings.runtime:
        raise SetupError(
            f"Rust {channel} is not installed. Run `rustup toolchain install {channel}`, or use sandbox=docker."
        )
    return _find(channel.partition("-")[0]) or installed()[0]


def _find(channel: str) -> Path | None:
    for compiler in installed():
        if compiler.name.startswith((f"{channel}-", f"{channel}.")):
            return compiler
        version = version_line(compiler).split()[1]
        if f"{version}.".startswith(f"{channel}."):
            return compiler
    return None
