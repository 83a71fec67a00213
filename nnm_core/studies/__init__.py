"""The stages of `nnm evaluate` and `nnm reproduce`, and their order without Prefect."""
