"""Map matching with MMA (Tian, Shi and Yiu, ICDE 2025)."""

from trajmodels.matching.settings import MatchingSettings
from trajmodels.matching.task import MatchedPoints, Matching

__all__ = ["MatchedPoints", "Matching", "MatchingSettings"]
