"""HTML pages that work offline: of an incident, of a comparison, and of a what-if."""
