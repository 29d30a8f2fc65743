"""Finding one's way in an incident: positions, names, the state at a position, and what an event changed."""
