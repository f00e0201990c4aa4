"""The command line: flags, verbs and exit statuses."""
