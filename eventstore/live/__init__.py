"""Evidence from a running scheduler: its REST API and its growing log."""
