"""What the device offers: its features, its memory types and every limit."""
