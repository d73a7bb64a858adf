"""Pipelines: shader stages made ready for an engine, and the state fixed beside them."""
