"""Orchestrations, on Semantic Kernel's own runtime.

That runtime cannot be stored. So each step of a member, decision of a manager and question to the
user goes through the gate, which keeps its result. To resume, the orchestration starts again, and
the steps that had finished give those results without running.
"""

from any2a_semantic_kernel.orchestration.state import TeamState
from any2a_semantic_kernel.orchestration.team import Team

__all__ = ["Team", "TeamState"]
