"""What the core believes. Applying an event twice is harmless."""
