"""What is handed to people who do not have the tool: excerpts, tickets and the data of the report."""
