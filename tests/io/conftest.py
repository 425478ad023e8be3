import logging

import pytest

from quadwalk import QuadwalkError, io


@pytest.fixture
def save(tmp_path):
    """Writes text or bytes to a file, and gives its path."""

    def save(content, name="events.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def rows(save):
    """The events that a file's content gives."""
    return lambda content, **options: io.read_events(save(content), **options).rows()


@pytest.fixture
def refusal():
    """The one line with which a call is refused."""

    def refusal(call, *args, **options):
        with pytest.raises(QuadwalkError) as caught:
            call(*args, **options)
        assert "\n" not in str(caught.value)
        return str(caught.value)

    return refusal


@pytest.fixture
def notes(caplog):
    caplog.set_level(logging.INFO, "quadwalk")
    return caplog
