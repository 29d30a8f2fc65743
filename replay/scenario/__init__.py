"""Running an incident again: a scenario is made from it, and played on the model or on a real scheduler."""
