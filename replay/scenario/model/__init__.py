"""Our model of YuniKorn: a discrete-event simulation that plays a scenario and emits ordinary events."""
