"""`any2a chat`."""

import asyncio
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click

from any2a.adapter import Approval, File
from any2a.cli.arguments import Connection, attachment
from any2a.cli.replies import follow, keep
from any2a.cli.terminal import exit_on_remote_error, note, show
from any2a.client import RemoteAgent, RemoteAgentError, Reply, State
from any2a.client.cleaning import one_line
from any2a.client.errors import UnknownTaskError
from any2a.wire.pauses import describe, yes_or_no


def chat(url: str, connection: Connection, *, folder: Path) -> None:
    # Importing it gives input() line editing and history. Windows has those without it.
    with suppress(ImportError):
        import readline  # noqa: F401

    with exit_on_remote_error(), connection.to(url) as agent:
        card = asyncio.run(agent.card())
        note(f"{one_line(card.name, 100)}: {one_line(card.description, 300)}", bold=True)
        note("/file PATH attaches, /new starts afresh, /quit leaves. Ctrl+C cancels a turn.")
        conversation = _Conversation(agent, folder)
        try:
            with suppress(EOFError):
                while True:
                    conversation.take_turn()
        finally:
            conversation.end()


@dataclass
class _Conversation:
    agent: RemoteAgent
    folder: Path
    last: Reply = field(default_factory=Reply)
    files: list[File] = field(default_factory=list)

    def take_turn(self) -> None:
        message = self._read_message()
        if message is None:
            return
        files, self.files = ([], self.files) if "answers" in message else (self.files, [])
        try:
            events = self.agent.stream(**message, files=files, after=self.last)
            before, self.last = self.last, follow(events, prints_text=True)
            # A task's files add up, and those from before its pause are saved already.
            saved = before.files if before.task_id == self.last.task_id else ()
            for file in self.last.files:
                if file not in saved:
                    keep(file, self.folder)
        except KeyboardInterrupt:
            note("Canceled.")
            self.last = Reply(context_id=self.last.context_id)
        except click.ClickException as error:
            error.show()
        except RemoteAgentError as error:
            note(f"Error: {error}", fg="red")
            self.last = Reply() if isinstance(error, UnknownTaskError) else error.reply or self.last
        else:
            if self.last.state is State.AUTH_REQUIRED:
                note("Sign in, then send any message to go on.")

    def end(self) -> None:
        """Cancel a task that still waits: nobody is left to answer it."""
        with suppress(RemoteAgentError):
            asyncio.run(self.agent.cancel(self.last))
        self.last, self.files = Reply(), []

    def _read_message(self) -> dict[str, Any] | None:
        """Answers to all open requests, or text. Gives `None` if a command came instead."""
        answers: dict[str, Any] = {}
        for request in self.last.requests:
            show(describe([request]), fg="yellow")
            if (text := self._read_line()) is None:
                return None
            answer = yes_or_no(text) if isinstance(request, Approval) else text
            if answer is None:
                return {"text": text}
            answers[request.id] = answer
        if answers:
            return {"answers": answers}
        return None if (text := self._read_line()) is None else {"text": text}

    def _read_line(self) -> str | None:
        line = ""
        while not line:
            line = input("> " if sys.stdin.isatty() else "").strip()
        match line.partition(" "):
            case "/quit", _, "":
                raise EOFError
            case "/new", _, "":
                self.end()
                note("This is a new conversation.")
            case "/file", _, path:
                try:
                    self.files.append(attachment(path.strip("\"' ")))
                    note(f"{self.files[-1].name} goes with your next message.")
                except click.BadParameter as error:
                    note(f"Error: {error}", fg="red")
            case _:
                return line
        return None
