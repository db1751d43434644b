"""Runs dsh agents from Python, with functions as tools, and sweeps of them on Ray."""

from dsh.client import Client, DshError, Json, Result
from dsh.sweeps import Outcome, Progress, Task, sweep
from dsh.tools import Tool

__all__ = ["Client", "DshError", "Json", "Outcome", "Progress", "Result", "Task", "Tool", "sweep"]
