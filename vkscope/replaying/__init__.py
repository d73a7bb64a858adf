"""Runs a capture on any driver, through the loader, or writes it as an Amber script."""
