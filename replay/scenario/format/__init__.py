"""A workload and the things done to it, as plain data that the model and the sandbox both play."""
