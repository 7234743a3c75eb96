"""The reproductions of the two papers, and what they share."""
