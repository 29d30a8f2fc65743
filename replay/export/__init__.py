"""What is handed to people who do not have the tool: excerpts and tickets."""
