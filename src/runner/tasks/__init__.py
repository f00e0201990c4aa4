"""From a repository's history, or from files, to tasks. `stages.py` shows the way that a task takes."""
