"""Following a running scheduler, and judging its evidence as it arrives."""
