"""`vkscope manifest`, `register` and `unregister`: letting the loader find the driver."""

import os

import click

from vkscope import manifest as manifests


@click.command()
def manifest() -> None:
    """Print the path to put in VK_DRIVER_FILES."""
    click.echo(os.fsencode(manifests.find()))


@click.command()
def register() -> None:
    """Add vkscope to this user's Vulkan drivers."""
    click.echo(f"Registered in {click.format_filename(manifests.register())}")
    click.echo("Every Vulkan program of this user now sees it, until `vkscope unregister`.")


@click.command()
def unregister() -> None:
    """Remove vkscope from this user's Vulkan drivers."""
    removed = manifests.unregister()
    click.echo(f"Removed {click.format_filename(removed)}" if removed else "It was not registered.")
