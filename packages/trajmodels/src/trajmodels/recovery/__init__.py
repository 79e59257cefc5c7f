"""Trajectory recovery with TRMMA (Tian, Shi and Yiu, ICDE 2025)."""

from trajmodels.recovery.settings import RecoverySettings
from trajmodels.recovery.task import Recovery
from trajmodels.recovery.trips import RecoveredTrips, RoutedTrips

__all__ = ["RecoveredTrips", "Recovery", "RecoverySettings", "RoutedTrips"]
