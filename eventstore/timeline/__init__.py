"""From the order in which evidence was stored to the order in which things happened."""
