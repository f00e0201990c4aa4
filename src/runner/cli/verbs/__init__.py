"""Each verb takes the invocation and the log, says where the log goes, and gives the exit status."""
