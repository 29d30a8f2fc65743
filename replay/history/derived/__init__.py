"""What is worked out from the log and stored beside it, to be rebuilt when stale."""
