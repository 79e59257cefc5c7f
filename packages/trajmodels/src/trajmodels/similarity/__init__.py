"""Trip similarity with BLUE (Zhou et al., KDD 2025)."""

from trajmodels.similarity.settings import SimilaritySettings
from trajmodels.similarity.task import Similarity
from trajmodels.similarity.vectors import Neighbours, TripVectors

__all__ = ["Neighbours", "Similarity", "SimilaritySettings", "TripVectors"]
