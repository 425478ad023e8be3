"""The one spelling of an id as text."""

import re
import unicodedata
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

from quadwalk.errors import QuadwalkError

# A whole number with zeros after the point, except 1.000, which may mean a thousand.
_WHOLE = re.compile(r"(?![1-9][0-9]{0,2}\.000$)(-?(?:0|[1-9][0-9]*))\.0+")


def as_id(value: Any) -> str:
    """One id as text: 196 is "196", 17850.0 is "17850", and "007" stays."""
    if isinstance(value, Integral):
        return str(value)
    if value is None or (isinstance(value, Real) and value != value):
        raise QuadwalkError(f"an id is missing: got {value}")
    if isinstance(value, Real) and float(value).is_integer():
        return str(int(float(value)))
    if isinstance(value, Decimal) and value.is_finite() and value == int(value):
        return str(int(value))
    text = str(value)
    if not text.isascii():  # a lone surrogate, from undecodable arguments, is in no id
        text = unicodedata.normalize("NFC", text.encode(errors="replace").decode())
    text = text.replace("\0", "").replace("\ufeff", "").strip()
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole else text
