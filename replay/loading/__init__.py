"""From paths or a database to an open incident."""
