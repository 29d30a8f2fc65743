"""The database: its tables, appending to the log, reading it back, and keeping it sound."""
