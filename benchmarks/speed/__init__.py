"""The speed and memory of every feature. Run ``python -m benchmarks.speed --help``."""
