"""The words that all else is written in: events, observations, resources, releases and times."""
