"""What a queue configuration or a workload's manifest would run into, judged from the text alone."""
