"""What if: the same workload on the model, as it was and with something changed."""
