"""Reinforcement learning: a step that samples with the serving model, and learns with the training model."""
