"""A research agent and a summary agent. Plain functions, so the example needs no key."""

NOTES = [
    "Tides are caused by the gravity of the Moon and the Sun. The Moon is nearer and pulls more.",
    "Most coasts have two high tides a day. They come about 12 hours and 25 minutes apart.",
    "Spring tides are the highest. They happen at new moon and at full moon.",
    "Bees tell each other where flowers are by dancing. A longer run means a longer flight.",
]


def researcher(topic: str) -> str:
    """Research a topic and return the notes on it."""
    return "\n".join(note for note in NOTES if topic.casefold() in note.casefold())


def summarizer(notes: str) -> str:
    """Write a summary of a text."""
    return " ".join(line.partition(". ")[0] + "." for line in notes.splitlines())
