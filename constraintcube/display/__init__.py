"""Text and HTML reprs."""
