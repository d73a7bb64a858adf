"""How plugins see the device: views, the plugins, their events, and probes in shaders."""
