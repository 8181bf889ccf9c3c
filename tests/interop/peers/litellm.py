import litellm
import openai

from tests.interop.peers import Heard


def talk(url, texts, stream):
    return [_ask(url, text, stream) for text in texts]


def _ask(url, text, stream):
    messages = [{"role": "user", "content": text}]
    try:
        response = litellm.completion("a2a/shop", messages, api_base=url, stream=stream)
        if not stream:
            return Heard(response.choices[0].message.content)
        pieces = tuple(filter(None, (chunk.choices[0].delta.content for chunk in response)))
    except openai.OpenAIError as error:
        return Heard(str(error), failed=True)
    return Heard("".join(pieces), pieces=pieces)
