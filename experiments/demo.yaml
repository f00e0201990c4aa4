# @package _global_
# Mines a small bundled repository and grades sample patches. It needs no key and no Docker.
defaults:
  - override /model: sample-a
  - override /sandbox: host
repo: demo
