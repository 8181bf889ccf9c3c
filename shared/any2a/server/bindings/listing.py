"""`ListTasks`: filters and pages."""

from collections.abc import Iterator

from a2a.types import ListTasksRequest, ListTasksResponse, Task, TaskState
from a2a.utils.constants import DEFAULT_LIST_TASKS_PAGE_SIZE
from a2a.utils.errors import InvalidParamsError
from a2a.utils.task import (
    ListTasksCursor,
    apply_history_length,
    decode_list_tasks_cursor,
    encode_list_tasks_cursor,
    validate_history_length,
    validate_page_size,
)

from any2a.server.ledger.records import Records
from any2a.store import Query

_LATEST = 2**63 - 1
_PAGE_BYTES = 2**20
"""A page of large tasks ends early: writing it as JSON would hold up every other caller."""


async def list_tasks(
    records: Records, params: ListTasksRequest, caller: str | None
) -> ListTasksResponse:
    validate_history_length(params)
    size = params.page_size if params.HasField("page_size") else DEFAULT_LIST_TASKS_PAGE_SIZE
    validate_page_size(size)
    if params.status not in TaskState.values():
        raise InvalidParamsError("status is not a task state.")
    since = params.status_timestamp_after
    context_id = params.context_id
    query = Query(
        owner=records.owner_key(caller),
        conversation=records.conversation_key(caller, context_id) if context_id else None,
        state=params.status or None,
        since=_storable(since.seconds * 10**9 + since.nanos) or None,
        before=_position(params.page_token) if params.page_token else None,
        size=size + 1,
        bodies=_bodies(params),
    )
    page = ListTasksResponse(page_size=size)
    if caller is None and not context_id:
        return page  # Without auth, ids are the only secret.

    def fill(found: Iterator[Task]) -> bool:
        """Whether there are more."""
        room = _PAGE_BYTES
        for whole in found:
            task = apply_history_length(whole, params)
            room -= task.ByteSize()
            if len(page.tasks) == size or (room < 0 and page.tasks):
                return True
            page.tasks.append(task)
        return False

    more, page.total_size = await records.store.find(query, fill)
    if more:
        last = page.tasks[-1]
        cursor = ListTasksCursor(last.status.timestamp.ToNanoseconds(), last.id)
        page.next_page_token = encode_list_tasks_cursor(cursor)
    return page


def _bodies(params: ListTasksRequest) -> list[str]:
    wanted = {
        "history": not params.HasField("history_length") or params.history_length > 0,
        "artifacts": params.include_artifacts,
    }
    return [name for name in wanted if wanted[name]]


def _position(token: str) -> tuple[int, str]:
    cursor = decode_list_tasks_cursor(token)
    if cursor is None or cursor.timestamp_ns is None or not cursor.task_id.isprintable():
        raise InvalidParamsError("pageToken is not valid. Use a reply's nextPageToken as it is.")
    return _storable(cursor.timestamp_ns), cursor.task_id


def _storable(nanoseconds: int) -> int:
    return max(0, min(nanoseconds, _LATEST))
