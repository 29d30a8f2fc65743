"""The one name under which the packages are installed. The Python API is `ykreplay.replay`, or just `replay`."""
