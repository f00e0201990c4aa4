"""Pure functions from trials to rates, comparisons and the map."""
