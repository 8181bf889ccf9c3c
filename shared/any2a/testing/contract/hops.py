"""A call to a remote agent loses nothing: files and identity go down, and progress comes up."""

import json
from base64 import b64encode
from pathlib import Path
from threading import Event

from any2a.adapter import Approval, File, Turn
from any2a.client import RemoteAgent
from any2a.testing.contract.gaps import needs
from any2a.testing.contract.identity import forward_token
from any2a.testing.contract.shop import RECEIPT
from any2a.testing.contract.stage import Stage, repeat_results
from any2a.testing.contract.wire import PATIENCE, answer_of, authors_of_progress
from any2a.testing.request import ModelRequest
from any2a.testing.script import Call, Script

# Some models read Excel files, but none of them this.
SHEET = File("books.ods", b"PK\x03\x04\xffThe sheet's own bytes")


def holds_no_bytes(request: ModelRequest) -> bool:
    """Whether the model was sent neither the sheet nor a receipt."""
    sent = json.dumps(request.body)
    encoded = [b64encode(content).decode()[8:24] for content in (SHEET.content or b"", RECEIPT)]
    return not any(each in sent for each in ("own bytes", *encoded))


class HopTests:
    def test_a_tool_reads_a_file_that_the_model_cannot(self, stage: Stage) -> None:
        stage.model.play(["Got it.", Call("book_file", name=SHEET.name), "Booked."])
        agent = stage.serve(stage.build(tools=[stage.shop.book_file]), tool_files=["*/*"])

        agent.ask("Book it.", after=agent.ask("Keep this.", files=[SHEET]))

        assert stage.shop.booked == [SHEET]
        assert SHEET.name in stage.model.requests[0].prompt
        assert all(map(holds_no_bytes, stage.model.requests))

    @needs("remote_tool")
    def test_the_model_sends_files_by_name_and_data_even_after_a_restart(
        self, stage: Stage, tmp_path: Path
    ) -> None:
        received = []

        def books(turn: Turn) -> str:
            received.append((turn.text, list(turn.files), list(turn.data)))
            return "Booked."

        remote = stage.serve(books, tool_files=["*/*"]).remote
        options = {"store": f"sqlite:///{tmp_path / 'agents.db'}", "tool_files": ["*/*"]}
        call = Call("books", message="Book it.", files=[SHEET.name], data='{"year": 2031}')
        stage.model.play(["Got it.", call, "Sent."])
        first = stage.serve(stage.build(remotes=[remote]), **options)
        given = first.ask("Keep these.", files=[SHEET, File("private.bin", b"\0\xff")])
        first.stop()

        second = stage.serve(stage.build(remotes=[remote]), **options)

        assert answer_of(second.send("Send the sheet.", contextId=given.context_id)) == "Sent."
        assert received == [("Book it.", [SHEET], [{"year": 2031}])]
        assert all(map(holds_no_bytes, stage.model.requests))

    @needs("remote_tool")
    def test_the_model_is_told_of_a_file_that_cannot_be_sent(self, stage: Stage) -> None:
        calls = [Call("clerk", message="Book it.", files=[n]) for n in ("other.xlsx", SHEET.name)]
        stage.model.play([*calls, "I could not."])
        clerk = stage.serve(stage.build())
        desk = stage.build(name="front_desk", remotes=[clerk.remote])

        reply = stage.serve(desk, tool_files=["*/*"]).ask("Send it.", files=[SHEET])

        # The clerk shares the model, so its running would have used up a step.
        assert reply.text == "I could not." and len(stage.model.requests) == 3
        unknown, unwanted = stage.seen.texts("tool")
        assert "other.xlsx" in unknown and SHEET.name in unknown
        assert SHEET.name in unwanted

    @needs("remote_tool")
    def test_a_token_goes_down_only_where_the_owner_sends_it(self, stage: Stage) -> None:
        tokens = {}

        def note_token(turn: Turn) -> str:
            tokens[turn.text] = turn.token
            return "Noted."

        trusted, other = (stage.serve(note_token, name=name).url for name in ("trusted", "other"))
        remotes = [RemoteAgent(trusted, token=forward_token), RemoteAgent(other)]
        calls = [Call(name, message=name) for name in ("trusted", "other")]
        agent = stage.start([calls, "Told both."], remotes=remotes)

        agent.signed_in("token-of-ada").ask("Tell both.")

        assert tokens == {"trusted": "token-of-ada", "other": None}
        assert "token-of-ada" not in json.dumps(stage.seen.body)

    @needs("remote_tool", "approvals")
    def test_a_relayed_decision_carries_the_token_that_made_it(self, stage: Stage) -> None:
        tokens = []

        def supplier(turn: Turn) -> Approval | str:
            tokens.append(turn.token)
            return "Ordered." if turn.resumes else Approval("order")

        remote = RemoteAgent(stage.serve(supplier).url, token=forward_token)
        agent = stage.start([Call("supplier", message="Order."), repeat_results], remotes=[remote])

        agent.signed_in("renewed").ask("yes", after=agent.signed_in("stale").ask("Order."))

        assert tokens == ["stale", "renewed"]

    @needs("remote_tool")
    def test_remote_progress_reaches_the_caller_and_no_model(self, stage: Stage) -> None:
        shown = Event()

        def stock(turn: Turn) -> str:
            turn.progress("Halfway down aisle 3")
            assert shown.wait(PATIENCE / 3), "No progress came while the remote agent worked."
            return "Counted."

        script: Script = [Call("stock", message="Count."), "Done."]
        agent = stage.start(script, remotes=[stage.serve(stock).remote])

        notes: dict[str, list[str]] = {}
        for event in agent.stream("Count."):
            notes |= authors_of_progress([event])
            if any(notes.values()):
                shown.set()

        assert [agents for note, agents in notes.items() if "aisle 3" in note] == [["stock"]]
        assert "Counted." in stage.seen.transcript and "aisle" not in json.dumps(stage.seen.body)
