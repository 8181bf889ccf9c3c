"""The commands and their help. Each imports its work when it runs, so that --help is quick."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from any2a.cli import arguments
from any2a.cli.arguments import DEFAULT_HOST, DEFAULT_PORT, Connection, connection_options
from any2a.cli.exits import INTERRUPTED

_url = click.argument("url", type=arguments.url)
_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
_save_to = click.option(
    "--save-to",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    default="downloads",
    help="Where the agent's files go. No file is ever replaced.",
)


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="any2a", message="any2a %(version)s")
def main() -> None:
    """Serve an agent over A2A, and talk to any A2A agent.

    \b
      any2a serve agent.py
      any2a chat http://127.0.0.1:8000

    \b
    Exit codes:
      0  done
      1  the task or a check failed, or the server could not start
      2  wrong usage, or a TARGET that cannot be served
      3  the task waits for input or sign-in
      4  the agent was unreachable, refused the request or took too long
      5  the task is still working
    """


@main.command()
@click.argument("targets", metavar="[TARGET]...", nargs=-1)
@click.option("--host", default=DEFAULT_HOST, help="Where to listen; 0.0.0.0 for everywhere.")
@click.option("--port", type=click.IntRange(0, 65535), default=DEFAULT_PORT, help="0 picks one.")
@click.option("--workers", type=click.IntRange(1), default=1, help="Processes. Needs a store.")
@click.option("--reload", is_flag=True, help="Restart when the code or the settings change.")
@click.option(
    "--log-level",
    type=click.Choice(["debug", "info", "warning", "error"], case_sensitive=False),
    default="info",
)
@click.option("--name", help="Replaces the agent's own. It is also its key in the store.")
@click.option("--description", help="Replaces the agent's own.")
@click.option("--url", type=arguments.url, metavar="URL", help="The public address, for the card.")
@click.option("--store", metavar="URL", help="sqlite:///FILE or postgresql://...; else memory.")
@click.option("--durable", is_flag=True, help="Go on with turns after a restart. Needs a store.")
@click.option("--grpc-port", type=click.IntRange(1, 65535), help="Also serve gRPC, on this port.")
@click.option(
    "--tool-files",
    metavar="MEDIA_TYPE",
    multiple=True,
    help="Take such files for tools, though the model cannot read them; repeatable.",
)
@click.option("--usage", is_flag=True, help="Tell callers the token counts.")
@click.option("--no-stream", is_flag=True, help="Send no text before the answer is final.")
@click.option("--no-playground", is_flag=True, help="Serve no page for browsers.")
@click.option("--debug", is_flag=True, help="Show exception text to callers.")
def serve(
    targets: tuple[str, ...],
    host: str,
    port: int,
    workers: int,
    reload: bool,
    log_level: str,
    **flags: Any,
) -> None:
    """Serve agents until stopped.

    TARGET is file.py[:name] or module[:name], with an agent, a function or an app in it; a folder
    with an agent.py; or a framework's project file. With none, the current folder is searched.
    Several are served side by side, under their names. The project's .env is read.

    If A2A_TOKEN is set, callers must send it as their bearer token.

    \b
      any2a serve agent.py --reload
      any2a serve langgraph.json:support
      any2a serve shop.stock:agent --port 9000 --store sqlite:///stock.db
    """
    if workers > 1 and (reload or flags["grpc_port"]):
        other = "--reload" if reload else "--grpc-port"
        raise click.UsageError(f"{other} works in one process only. Drop it or --workers.")
    for name in ("name", "description", "url", "grpc_port") if len(targets) > 1 else ():
        if flags[name]:
            raise click.UsageError(
                f"--{name.replace('_', '-')} is for one agent. With several, pass {name}= to each "
                "one's own to_a2a() call."
            )
    # What is left at its default stays `None`, as an app that is already made takes no option.
    options = {name: value or None for name, value in flags.items()}
    for name in ("stream", "playground"):
        options[name] = False if options.pop(f"no_{name}") else None

    from any2a.cli import serving
    from any2a.cli.targets import locate

    job = serving.Job([locate(each) for each in targets or ["."]], log_level, workers, options)
    serving.serve(job, host=host, port=port, reload=reload)


@main.command()
@click.argument("source", metavar="[TARGET|URL]", default=".")
@_json
@connection_options(timeout=30)
def card(source: str, as_json: bool, connection: Connection) -> None:
    """Show the card of a running agent, or of one in your code.

    \b
      any2a card http://127.0.0.1:8000
      any2a card agent.py --json
    """
    from any2a.cli import cards

    if "://" in source:
        cards.show_remote_card(arguments.url(source), connection, as_json=as_json)
    else:
        cards.show_local_card(source, as_json=as_json)


@main.command()
@_url
@click.argument("text", default="")
@click.option(
    "-f",
    "--file",
    "files",
    type=arguments.attachment,
    metavar="PATH",
    multiple=True,
    help="Send a file; repeatable. PATH;type=MEDIA_TYPE sets its type.",
)
@click.option("--data", type=arguments.json_value, metavar="JSON", help="Send structured data.")
@click.option("--metadata", type=arguments.json_object, metavar="JSON", help="Attach metadata.")
@click.option("--context", "context_id", metavar="ID", help="Go on with this conversation.")
@click.option("--task", "task_id", metavar="ID", help="Answer this waiting task.")
@click.option("--no-wait", is_flag=True, help="Print the task's id, and leave it running.")
@_save_to
@_json
@connection_options(timeout=300)
def call(
    url: str,
    context_id: str | None,
    task_id: str | None,
    no_wait: bool,
    folder: Path,
    as_json: bool,
    connection: Connection,
    **message: Any,
) -> None:
    """Send one message and print the answer.

    TEXT of - is read from standard input. A terminal gets the answer as it is written, a pipe gets
    only the final one. Progress goes to standard error. Ctrl+C cancels the task.

    \b
      any2a call http://127.0.0.1:8000 "How many chairs are left?"
      any2a call http://127.0.0.1:8000 "Sum this up" --file report.pdf --json
    """
    if message["text"] == "-":
        try:
            message["text"] = sys.stdin.buffer.read().decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise click.UsageError("Standard input is not UTF-8. Send it with --file.") from error
    if not (message["text"] or message["files"] or message["data"] is not None):
        raise click.UsageError("There is nothing to send. Give TEXT, --file or --data.")

    from any2a.cli import calling

    caller = calling.Caller(url, connection, folder, as_json)
    caller.call(message, context_id or "", task_id or "", wait=not no_wait)


@main.command()
@_url
@click.argument("task_id", metavar="ID")
@click.option("--follow", is_flag=True, help="Show its progress until it ends or pauses.")
@click.option("--cancel", is_flag=True, help="Stop it, unless it has ended.")
@_save_to
@_json
@connection_options(timeout=1800)
def task(
    url: str,
    task_id: str,
    follow: bool,
    cancel: bool,
    folder: Path,
    as_json: bool,
    connection: Connection,
) -> None:
    """Show a task as it stands, follow it or cancel it.

    Neither Ctrl+C nor the timeout stops a task that is followed.

    \b
      ID=$(any2a call http://127.0.0.1:8000 "Close the year" --no-wait)
      any2a task http://127.0.0.1:8000 "$ID" --follow
    """
    if follow and cancel:
        raise click.UsageError("Give --follow or --cancel, not both.")
    if not task_id.strip():
        raise click.UsageError("ID is empty. `any2a call --no-wait` prints one.")

    from any2a.cli import calling

    caller = calling.Caller(url, connection, folder, as_json)
    caller.task(task_id, "follow" if follow else "cancel" if cancel else "get")


@main.command()
@_url
@_save_to
@connection_options(timeout=1800)
def chat(url: str, folder: Path, connection: Connection) -> None:
    """Hold a conversation, with progress and approvals.

    \b
      /file PATH  attach a file to the next message
      /new        start a new conversation
      /quit       leave, as does Ctrl+D
    """
    from any2a.cli import chatting

    chatting.chat(url, connection, folder=folder)


@main.command()
@_url
@click.option("--send", metavar="TEXT", help="Also run the agent, with this message.")
@click.option("--expect", metavar="TEXT", help="What the answer to --send must contain.")
@click.option(
    "--verify-key",
    "is_signed",
    type=arguments.public_key,
    metavar="FILE",
    help="The public key, as PEM, that the card must be signed with.",
)
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@_json
@connection_options(timeout=30)
def check(
    url: str,
    send: str | None,
    expect: str | None,
    is_signed: Callable[[Any], bool] | None,
    strict: bool,
    as_json: bool,
    connection: Connection,
) -> None:
    """Find out why a peer can or cannot use an A2A agent.

    Checks the card, and that each address on it answers with the declared version and auth. The
    agent runs only with --send. Credentials go only to the origin of URL. Exits with 1 on an error.
    """
    if send == "":
        raise click.UsageError("--send needs some text.")
    if expect is not None and send is None:
        raise click.UsageError("--expect needs --send.")

    from any2a.cli import checking, findings
    from any2a.cli.trial import Trial

    trial = Trial(send, expect) if send else None
    findings.report(
        checking.examine(url, connection, is_signed, trial), as_json=as_json, strict=strict
    )
