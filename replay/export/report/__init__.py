"""What the HTML report says and draws, from the conclusions and the stored histories."""
