"""The objects that work refers to: memory, images, descriptors and synchronisation."""
