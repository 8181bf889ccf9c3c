from contextlib import suppress

from any2a import RemoteAgentError


def ended(agent, text, after=None):
    """The reply to a message, even if its task fails or is rejected."""
    job = agent.submit_sync(text, after=after)
    with suppress(RemoteAgentError):
        agent.wait_sync(job)
    return agent.get_sync(job)
