"""One file for each input format. `registry` says what its `FORMAT` can be, and finds it here."""
