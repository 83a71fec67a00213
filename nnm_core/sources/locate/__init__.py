"""Where a source is: paths, addresses and named data sets."""
