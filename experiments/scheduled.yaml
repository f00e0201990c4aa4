# @package _global_
# For cron or CI: refresh the tasks, evaluate, compare with the previous run, and exit 3 if worse.
defaults:
  - override /model: claude-sonnet
tasks:
  keep: 60
then_compare: true
