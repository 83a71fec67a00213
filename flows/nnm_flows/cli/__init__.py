"""The `nnm` command."""
