"""A workload and the steps taken on it, as plain data that the model and the sandbox both play."""
