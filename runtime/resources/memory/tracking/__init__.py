"""Seeing the application's loads and stores through a mapped pointer."""
