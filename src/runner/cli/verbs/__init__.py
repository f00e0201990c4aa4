"""Each verb takes the command and gives the exit status."""
