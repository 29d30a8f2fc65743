"""The `ykreplay` command: thin click commands, and rendering with rich."""
