"""The stages of each command, as plain functions."""
