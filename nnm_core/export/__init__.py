"""Deliver a published table to files, databases and Delta tables."""

from nnm_core.export.delivery import check, deliver, deliver_again
from nnm_core.export.target import Target

__all__ = ["Target", "check", "deliver", "deliver_again"]
