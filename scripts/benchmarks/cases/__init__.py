"""The cases of `wide.py`: one table each for interfaces, review, commands and tools."""
