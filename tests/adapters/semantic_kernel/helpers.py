from semantic_kernel.functions import kernel_function

from any2a_semantic_kernel import SemanticKernelAdapter


def report(request):
    return " | ".join(request.results)


@kernel_function
def check_stock(quantity: int) -> str:
    """Check that there are enough."""
    return f"{quantity} in stock"


async def tools_of(agent):
    profile = await SemanticKernelAdapter(agent).describe()
    return {tool.name: tool.description for tool in profile.tools}
