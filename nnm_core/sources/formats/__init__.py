"""One reader for each format. Each gives `Raw` rows."""
