"""Speed and size, measured against lnav. Run `make benchmark`."""
