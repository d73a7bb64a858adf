"""Objects and commands, as the host sees them."""
