"""Anything a user brings becomes one validated table of ratings."""

from nnm_core.sources.columns import Columns, find_columns
from nnm_core.sources.formats.typed import read_frame
from nnm_core.sources.loading import Fetched, Source, fetch, load, read
from nnm_core.sources.locate.datasets import DATASETS
from nnm_core.sources.table import Table
from nnm_core.sources.validate.times import parse_times, whole_seconds

__all__ = ["DATASETS", "Columns", "Fetched", "Source", "Table", "fetch", "load", "read"]
__all__ += ["find_columns", "parse_times", "read_frame", "whole_seconds"]
