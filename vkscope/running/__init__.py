"""Running a program under the driver: its environment, its supervision and its folder."""
