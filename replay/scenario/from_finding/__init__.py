"""From a finding to a scenario of what it needs, with its races turned into order."""
