"""YuniKorn's log wording, by subject. The `MESSAGES` of every file here are read."""
