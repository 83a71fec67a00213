from nnm_core.sources.validate.times import parse_times, whole_seconds

__all__ = ["parse_times", "whole_seconds"]
