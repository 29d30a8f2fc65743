"""The debugger's commands and prompt."""
