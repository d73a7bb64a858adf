"""The built-in tools. Each is an ordinary plugin that uses only the public interface."""
