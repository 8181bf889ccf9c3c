"""The providers' APIs that the scripted model speaks, one to a module."""

from any2a.testing.apis.anthropic import AnthropicMessages
from any2a.testing.apis.base import Api
from any2a.testing.apis.chat import ChatCompletions
from any2a.testing.apis.gemini import Gemini
from any2a.testing.apis.responses import Responses

APIS: tuple[type[Api], ...] = (ChatCompletions, Responses, AnthropicMessages, Gemini)
