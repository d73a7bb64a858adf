"""The calls that tools insert into a shader, and the events that are built on them."""
