"""Work done in the background. The row is the truth, and a broker only says "look now"."""
