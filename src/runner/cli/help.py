"""`--help`, and completion in bash and zsh."""

from runner.cli.arguments import FLAGS, VERBS
from runner.config.loading.search_path import EXPERIMENT, GROUPS, options

HELP = """\
ownbench: how a coding agent does on your own repository.

usage: ownbench [VERB] [-m] [key=value ...]      (or: python -m runner ...)

  ownbench experiment=demo                       no key, no Docker
  ownbench mine                                  tasks from the repository you stand in
  ownbench model=claude-sonnet repeats=3         one model on those tasks
  ownbench -m model=claude-sonnet,gpt-sol        a sweep, ending in one comparison

verbs:
{verbs}

choices (add your own in conf/<key>/ and experiments/):
{groups}

main keys:
  repo=PATH|URL|demo     tasks.max_commits=200    only=[ID,...]     repeats=3
  limits.trial_usd=5     limits.run_usd=50        out=FOLDER (give it again to resume)

flags:
  -m, --multirun   sweep over comma-separated values
  -v, --verbose    show the log live
  --cfg            print the whole config, with every key, and stop
  --completion     print shell completion: eval "$(ownbench --completion)"
  --version

exit status: 0 finished, 1 trials unscored, 2 bad input or set-up, 3 the candidate is worse,
             4 a fault in ownbench: see the log"""

COMPLETION = """\
[ -n "$ZSH_VERSION" ] && autoload -U +X bashcompinit && bashcompinit
_ownbench() {
  local typed=${COMP_LINE:0:COMP_POINT}
  typed=${typed##* }
  COMPREPLY=($(ownbench --complete "$typed"))
  # bash replaces only what follows the equals sign
  [ -n "$ZSH_VERSION" ] || case $typed in *=*) COMPREPLY=("${COMPREPLY[@]#*=}") ;; esac
}
complete -o nospace -o default -F _ownbench ownbench"""


def help_text() -> str:
    import textwrap

    groups = []
    for group in (EXPERIMENT, *GROUPS):
        names = ", ".join([*options(group), *(["or any provider/id"] if group == "model" else [])])
        groups.append(
            textwrap.fill(
                names, 100, initial_indent=f"  {group:<12}", subsequent_indent=" " * 14, break_on_hyphens=False
            )
        )
    return HELP.format(verbs="\n".join(f"  {verb:<10}{does}" for verb, does in VERBS.items()), groups="\n".join(groups))


def completions(typed: str) -> list[str]:
    key, equals, value = typed.partition("=")
    if equals:
        earlier = value[: value.rfind(",") + 1]
        words = [f"{key}={earlier}{name}" for name in options(key)] if key in (EXPERIMENT, *GROUPS) else []
    else:
        from runner.config.loading.building import class_of, fields_of
        from runner.config.root import PLUGINS, Config

        keys = [EXPERIMENT, *(name for name, _ in fields_of(Config))]
        if (group := typed.partition(".")[0]) in PLUGINS:
            keys += [name for option in options(group) for name, _ in fields_of(class_of(group, option), f"{group}.")]
        shallow = (name for name in keys if name.count(".") <= typed.count("."))
        tables = {name.rpartition(".")[0] for name in keys} - set(GROUPS)
        words = [
            *VERBS,
            *(flag for flag in FLAGS if flag != "--complete"),
            *(name + ("." if name in tables else "=") for name in shallow),
        ]
    return [word for word in dict.fromkeys(words) if word.startswith(typed)]
