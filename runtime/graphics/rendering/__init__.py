"""Render pass instances. Both kinds are reduced, at recording, to a list of `Subpass`es."""
