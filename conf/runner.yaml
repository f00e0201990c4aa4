# Defaults for single keys are in the schema: `python -m runner --cfg` prints them all.
# Your own conf/ownbench.yaml, if there is one, holds your team's.
defaults:
  - tasks: git
  - model: reference
  - harness: agent
  - sandbox: auto
  - pricing: default
  - tracking: local
  - executor: local
  - _self_
  - ownbench
