"""One incident, open for questions. This is the object of the Python API."""

from ykreplay.replay.explain.why import Answer, explain
from ykreplay.replay.navigation.navigator import Navigator, Position


class Incident(Navigator):
    def why(self, identifier: str, at: Position = "end") -> Answer:
        return explain(self, identifier, self.position(at), self.time_of(at) or 0)
