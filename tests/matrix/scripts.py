"""What the models of the matrix do."""

from any2a.testing import Call
from any2a.testing.contract.stage import repeat_results


def pass_on(request):
    """A desk's model hands each message to the next agent, and answers with the result."""
    [tool] = [name for name in request.tools if name.endswith(("clerk", "_desk"))]
    return repeat_results(request) or Call(tool, message=request.prompt)


def count_stock(request):
    return repeat_results(request) or Call("check_stock", sku=request.prompt)


def order(request):
    return repeat_results(request) or Call("place_order", sku=request.prompt, quantity=2)
