# @package _global_
# The demo with two sets of sample patches, ending in their comparison.
defaults:
  - override /sandbox: host
repo: demo
hydra:
  sweeper:
    params:
      model: sample-a,sample-b
