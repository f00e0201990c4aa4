# The merged fix itself, which must pass every task.
id: reference
