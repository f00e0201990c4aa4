# Patterns for all packages: of each module of the workspace, or else of this module.
if [ -f go.work ]; then go list -m -f '{{.Path}}/...'; else echo ./...; fi
