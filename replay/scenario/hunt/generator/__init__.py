"""Writes scenarios from a seed. Each is a few plots: a situation, and a disturbance that is aimed at it."""
