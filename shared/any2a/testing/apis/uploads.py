"""OpenAI's Files API, through which some clients send a PDF before they ask about it."""

import email
from base64 import b64encode
from copy import deepcopy
from uuid import uuid4

from any2a.testing.apis.base import Account, Json


def upload(content_type: str, form: bytes, account: Account) -> Json:
    parts = email.message_from_bytes(f"Content-Type: {content_type}\n\n".encode() + form).walk()
    file = next(part for part in parts if part.get_filename())
    content = file.get_payload(decode=True)
    assert isinstance(content, bytes)
    id = f"file-{uuid4().hex}"
    account.files[id] = f"data:{file.get_content_type()};base64,{b64encode(content).decode()}"
    about = {"filename": file.get_filename(), "bytes": len(content), "purpose": "assistants"}
    return {"id": id, "object": "file", "created_at": 0, "status": "processed", **about}


def with_uploads_inline(chat: Json, account: Account) -> Json:
    if not account.files:
        return chat
    chat = deepcopy(chat)
    for message in chat["messages"]:
        for part in content if isinstance(content := message.get("content"), list) else ():
            if (id := part.get("file", {}).get("file_id")) in account.files:
                part["file"]["file_data"] = account.files[id]
    return chat
