"""Simplification with MLSimp (Song et al., PVLDB 2024)."""

from trajmodels.simplification.queries import in_space_and_time, query_size
from trajmodels.simplification.settings import SimplificationSettings
from trajmodels.simplification.task import Simplification

__all__ = ["Simplification", "SimplificationSettings", "in_space_and_time", "query_size"]
