"""Git objects, the home folder, caches and run folders."""
