"""Ways to find and correct noise, one in each file."""
