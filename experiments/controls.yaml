# @package _global_
# Checks the tasks before any money is spent: the merged fix should pass them all, and no change none.
repeats: 1
reuse_verdicts: false
hydra:
  sweeper:
    params:
      model: reference,noop
