"""The one place that knows scheduling's rules: whether an ask can go somewhere, and if not, why."""
