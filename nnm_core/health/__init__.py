"""How noisy a table is, and whether its newest ratings are like the past."""

from nnm_core.health.record import Health
from nnm_core.health.stage import Watched, watch

__all__ = ["Health", "Watched", "watch"]
