"""The two ways to run a program, and the choice between them."""
