"""Answers to an operator's questions."""
