"""Errors that the user can correct. Each message is one line that names the cause."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

_MAX_COMPARED_CHARS = 200  # fuzzy matching takes quadratic time in a name's length


class QuadwalkError(ValueError):
    """Bad input, a bad setting or an unusable file."""


class UnknownError(QuadwalkError):
    """A user, item, category, method or setting that does not exist."""


def unknown(kind: str, name: str, known: Iterable[str] = ()) -> UnknownError:
    """The error for a name that is not among `known`, suggesting the nearest that is."""
    by_lowercase = {option.casefold(): option for option in known}
    nearest = get_close_matches(
        name.casefold()[:_MAX_COMPARED_CHARS], by_lowercase, n=1, cutoff=0.0
    )
    hint = f"; the nearest is {by_lowercase[nearest[0]]!r}" if nearest else ""
    return UnknownError(f"unknown {kind} {name!r}{hint}")


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import inside the block into advice on what to install."""
    try:
        yield
    except ImportError as error:
        raise QuadwalkError(
            f"this needs the {extra!r} extra ({error}); "
            f'in the quadwalk folder, run: pip install ".[{extra}]"'
        ) from error
