"""Anything a user brings becomes one validated table of ratings."""

from nnm_core.sources.columns import Columns, find_columns
from nnm_core.sources.datasets import DATASETS
from nnm_core.sources.loading import Fetched, fetch, load, read
from nnm_core.sources.table import Table
from nnm_core.sources.times import parse_times, whole_seconds
from nnm_core.sources.typed import read_frame

__all__ = ["DATASETS", "Columns", "Fetched", "Table", "fetch", "load", "read"]
__all__ += ["find_columns", "parse_times", "read_frame", "whole_seconds"]
