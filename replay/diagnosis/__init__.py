"""The rules, the checker that runs them beside the fold, and what they conclude."""
