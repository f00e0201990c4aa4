# @package _global_
# Is the new model safe to move to? Exits 3 if the last model is worse than the first.
# Name your own pair with: experiment=upgrade -m model=CURRENT,NEW
repeats: 5
then_compare: true
hydra:
  sweeper:
    params:
      model: claude-sonnet,claude-opus
