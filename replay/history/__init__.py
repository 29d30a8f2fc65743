"""An incident over time: what is derived from the fold, and seeking in it by position and by name."""
