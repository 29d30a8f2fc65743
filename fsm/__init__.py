"""YuniKorn's state machines, the state they are part of, and the pure fold from events to that state."""
