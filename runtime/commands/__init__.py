"""What a command buffer records and a queue executes, one module per family."""
