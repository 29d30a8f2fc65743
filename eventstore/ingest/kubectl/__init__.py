"""What kubectl prints about pods: events in any form, `describe`, and the table of `get pods`."""
