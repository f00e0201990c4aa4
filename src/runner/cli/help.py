"""`--help`, and completion in bash and zsh."""

import textwrap

from runner.cli.arguments import CONFIG_DIR, CONFIG_NAME, FLAGS, PRINT_CONFIG, VERBS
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
  -m, --multirun            sweep over a,b and range(), choice() or glob()
  -v, --verbose             show the log live
  --cfg                     print the whole config, with every key, and stop
  -cd, --config-dir FOLDER  look for config files there first
  -cn, --config-name NAME   start from that file; repeat a run with: -cd OUT/.hydra -cn config
  --completion              print shell completion: eval "$(ownbench --completion)"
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
    verbs = [f"  {verb:<10}{summary}" for verb, summary in VERBS.items()]
    groups = []
    for group in (EXPERIMENT, *GROUPS):
        names = ", ".join(options(group))
        if group == "model":
            names += ", or any provider/id"
        groups.append(textwrap.fill(f"  {group:<12}{names}", 100, subsequent_indent=" " * 14, break_on_hyphens=False))
    return HELP.format(verbs="\n".join(verbs), groups="\n".join(groups))


def completions(typed: str) -> list[str]:
    key, equals, value = typed.partition("=")
    if equals:
        earlier = value[: value.rfind(",") + 1]
        words = [f"{key}={earlier}{name}" for name in options(key) if key in (EXPERIMENT, *GROUPS)]
    else:
        flags = [flag for flag in (*FLAGS, *PRINT_CONFIG, *CONFIG_DIR, *CONFIG_NAME) if flag != "--complete"]
        words = [*VERBS, *flags, *_key_completions(typed)]
    return [word for word in dict.fromkeys(words) if word.startswith(typed)]


def _key_completions(typed: str) -> list[str]:
    """The keys that are no deeper than what is typed. One that holds more keys ends in a dot."""
    from runner.config.loading.building import class_of
    from runner.config.loading.keys import fields_of
    from runner.config.root import PLUGINS, Config

    keys = [EXPERIMENT, *dict(fields_of(Config))]
    group = typed.partition(".")[0]
    if group in PLUGINS:
        for option in options(group):
            keys += dict(fields_of(class_of(group, option), f"{group}."))
    parents = {key.rpartition(".")[0] for key in keys} - set(GROUPS)
    shallow = [key for key in keys if key.count(".") <= typed.count(".")]
    return [f"{key}." if key in parents else f"{key}=" for key in shallow]
