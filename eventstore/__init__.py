"""The event types, the append-only log, and a reader for each kind of evidence."""
