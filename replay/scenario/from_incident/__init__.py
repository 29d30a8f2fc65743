"""From an incident to the scenario of its workload, with the scheduler's decisions taken out."""
