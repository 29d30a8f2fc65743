"""What each kind of event does to the state, one file for each source of events."""
