"""The cases of `wide.py`: one table each for interfaces, commands and tools."""
