"""A model in use: training it, applying it, and making it forget."""
