"""The wire format: messages arrive as sent, and damage gives a clean error."""

import json
import socket
import struct
import threading
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from parity.environments import wire

DTYPES = st.sampled_from(["?", "i1", "u1", "<i4", ">i8", "f2", "f4", "f8"])
ARRAYS = arrays.arrays(DTYPES, arrays.array_shapes(min_dims=0, min_side=0, max_side=3))
PLAIN = st.none() | st.booleans() | st.integers() | st.floats() | st.text()


def nested(leaves):
    return st.recursive(
        leaves,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
        max_leaves=6,
    )


MESSAGES = nested(PLAIN | ARRAYS | ARRAYS.map(np.transpose))
seeded = settings(derandomize=True, deadline=None, database=None)


def sent(message):
    one, other = socket.socketpair()
    with other, other.makefile("rb") as stream:
        with one:
            wire.send(one, message)
        return stream.read()


def received(stream):
    one, other = socket.socketpair()
    with other:
        with one:
            one.sendall(stream)
        return wire.receive(other)


def exactly(value):
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, value.tobytes()
    if isinstance(value, dict):
        return {key: exactly(member) for key, member in value.items()}
    return [*map(exactly, value)] if isinstance(value, list) else repr(value)


def framed(header):
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text


def peak_while_receiving(stream):
    """Any error but the two clean ones is raised."""
    tracemalloc.start()
    try:
        received(stream)
    except (EOFError, wire.DamagedError):
        pass
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return peak


@given(MESSAGES)
@seeded
def test_messages_arrive_as_sent(message):
    assert exactly(received(sent(message))) == exactly(message)


def test_an_array_beyond_the_first_buffer_arrives_whole():
    values = np.arange(20_000_003, dtype=np.int32)
    one, other = socket.socketpair()
    with one, other:
        sender = threading.Thread(target=wire.send, args=(one, values))
        sender.start()
        assert np.array_equal(wire.receive(other), values)
        sender.join()


def test_objects_are_never_pickled():
    with pytest.raises(TypeError, match="object"):
        sent(np.array([object()]))
    header = {"body": None, "arrays": [{"at": ["body"], "dtype": "|O", "shape": [1]}]}
    with pytest.raises(wire.DamagedError):
        received(framed(header) + bytes(8))


@given(MESSAGES, st.data())
@seeded
def test_a_message_that_is_cut_short_never_arrives(message, data):
    stream = sent(message)
    with pytest.raises(EOFError):
        received(stream[: data.draw(st.integers(0, len(stream) - 1))])


@given(MESSAGES, st.data())
@seeded
def test_changed_bytes_give_a_clean_error_in_bounded_memory(message, data):
    stream = bytearray(sent([message, np.ones((2, 3))]))
    for _ in range(data.draw(st.integers(1, 3))):
        stream[data.draw(st.integers(0, len(stream) - 1))] = data.draw(st.integers(0, 255))
    assert peak_while_receiving(stream) < 2**25


@given(
    st.fixed_dictionaries(
        {
            "at": st.just(["body"]) | nested(PLAIN),
            "dtype": st.sampled_from(["<f4", "<f3", "|V0", "(9,9)f8", "<U9"]) | PLAIN,
            "shape": st.lists(st.integers(-1, 2**40)) | nested(PLAIN),
        }
    )
)
@seeded
def test_any_stated_array_gives_a_clean_error_in_bounded_memory(entry):
    assert peak_while_receiving(framed({"body": None, "arrays": [entry]})) < 2**25
