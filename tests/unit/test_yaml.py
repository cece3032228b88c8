"""Writing YAML, and reading it back."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from parity.documents.yaml import Document
from parity.errors import InputError
from parity.reproducing.casefile import _text

PIECES = [*"a1 .:,-?#'\"\n\t[]{}é=~!&*%\x85\u2028", "null", "1e-5", "<<", "---", "a" * 1100]
texts = st.lists(st.sampled_from(PIECES), max_size=4).map("".join)
scalars = texts | st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False)
values = st.recursive(scalars, lambda v: st.lists(v) | st.dictionaries(texts, v), max_leaves=8)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("yaml") / "a.yaml"

    def write_and_read(text):
        path.write_text(text, "utf-8")
        return Document(path).data

    return write_and_read


@given(values, st.sampled_from(["model", "graph", "blocks", "inputs"]))
@settings(derandomize=True, deadline=None, database=None, max_examples=300)
def test_what_is_written_is_read_back(read, value, key):
    assert read(_text({key: value})) == {key: value}


def test_an_anchor_may_be_defined_again(read):
    assert read("[&a 1, *a, &a 2, *a]") == [1, 1, 2, 2]


def test_a_file_of_nothing_but_nesting_is_refused(read):
    with pytest.raises(InputError, match="nested deeper"):
        read("- " * 120_000)
