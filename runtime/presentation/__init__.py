"""Surfaces and swapchains. No window system's library is loaded until a surface is used."""
