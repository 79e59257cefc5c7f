"""A seeded, generated city: streets, drivers and GPS trips with the true edge of every point."""

from trajdata.city.files import write_city
from trajdata.city.generate import City, generate_city

__all__ = ["City", "generate_city", "write_city"]
