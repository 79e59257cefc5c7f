"""Which metrics and which attack score each task."""
