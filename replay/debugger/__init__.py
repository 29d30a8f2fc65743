"""The debugger without its prompt: a position, and the things that stop it."""
