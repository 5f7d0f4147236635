"""Asking a session, as the page does."""

import json

import numpy as np

LASSO = [[0, -99], [99, -99], [99, 99], [0, 99]]


def send(session, message, buffers=()):
    reply, arrays = session.handle(message, buffers)
    reply = json.loads(json.dumps(reply, allow_nan=False))
    described = zip(reply.pop("arrays", []), arrays, strict=True)
    return reply | {name: np.frombuffer(array, dtype) for (name, dtype), array in described}


def ask(session, type, **state):
    return send(session, {"type": type, "state": state})


def exported(session, file, **state):
    reply = send(session, {"type": "export", "file": file, "state": state})
    assert "error" not in reply, reply
    return reply["content"].tobytes()


def imported(session, content, **state):
    return send(session, {"type": "import", "name": "a", "state": state}, [content.encode()])


def genes(reply):
    return [row["gene"] for row in reply["rows"]]
