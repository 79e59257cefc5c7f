"""The study's loop: train, forget by each method, and score against retraining."""
