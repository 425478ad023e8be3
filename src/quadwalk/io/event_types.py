"""Event types: what shops and trackers call a purchase, a cart, a view and a refund."""

import polars as pl

from quadwalk.errors import QuadwalkError
from quadwalk.io.names import STATUS, key
from quadwalk.io.numbers import NO, YES
from quadwalk.io.options import ReadOptions, mention
from quadwalk.io.table import Column, listing

_RATING_WORDS = "rate rated rating review"
_WORDS = {
    "purchase": "purchase purchased buy bought order ordered transaction sale sold paid payment "
    f"completed ordercompleted {_RATING_WORDS} like play played listen watch watched read "
    "download 购买 下单 支付",
    "cart": "cart addtocart addedtocart addcart cartadd basket addtobasket productadded checkout "
    "begincheckout startcheckout checkoutstarted viewcart addshippinginfo addpaymentinfo "
    "wishlist addtowishlist fav favor favorite favourite bookmark plantowatch toread wanttoread "
    "加购 加入购物车 收藏",
    "view": "view viewed pv ipv pageview viewitem productview productviewed itemview viewproduct "
    "detail detailview click clicked productclicked selectitem selectpromotion visit 浏览 点击",
    "refund": "refund refunded return returned cancel cancelled canceled cancellation "
    "orderrefunded chargeback 退款 退货",
    "skip": "removefromcart productremoved impression viewitemlist viewpromotion search",
}
_MEANINGS = {word: meaning for meaning, words in _WORDS.items() for word in words.split()}
# An order's status is not a later event: the row itself is the purchase that came to nothing.
_UNDONE = (
    "refunded returned cancelled canceled void voided failed declined expired trash checkoutdraft "
    "已退款 已取消 已退货"
)

MEANING = pl.Enum(list(_WORDS))


def read_event_types(column: Column, options: ReadOptions) -> pl.Series:
    """Each row's MEANING. A row that names none is a purchase."""
    text = column.text()
    names = text.drop_nulls().unique(maintain_order=True)
    if len(names) and names.str.to_lowercase().is_in([*YES, *NO, "-1"]).all():  # a label
        meanings = ["purchase" if name.lower() in YES else "skip" for name in names]
        given = _given(options.types or [])
        meanings = [
            given.get(key(name), usual) for name, usual in zip(names, meanings, strict=True)
        ]
    else:
        meanings = _meanings(column, names, options)
    return text.replace_strict(names, pl.Series(meanings, dtype=MEANING), default=None).fill_null(
        "purchase"
    )


def has_known_types(values: pl.Series) -> bool:
    return any(key(value) in _MEANINGS for value in values.unique())


def are_ratings(column: Column) -> pl.Series:
    """Which rows' type says that they are ratings."""
    text = column.text()
    return text.is_in(
        [name for name in text.drop_nulls().unique() if key(name) in _RATING_WORDS.split()]
    )


def _meanings(column: Column, names: pl.Series, options: ReadOptions) -> list[str]:
    is_status = key(column.cells.name) in STATUS
    undone = [prefix + word for word in _UNDONE.split() for prefix in ("", "wc")]  # WooCommerce's
    known = _MEANINGS | dict.fromkeys(undone if is_status else (), "skip")
    known |= _given(options.types or [])
    unknown = [] if is_status else [name for name in names if key(name) not in known]
    if unknown:
        others = f", nor are {listing(unknown[1:], 6)}" if unknown[1:] else ""
        column.refuse(
            column.text() == unknown[0],
            f"is no known event type{others}; give NAME={'|'.join(_WORDS)} for "
            f"{mention('types')}, or 'none' for {mention('type')}",
        )
    return [known.get(key(name), "purchase") for name in names]


def _given(pairs: list[str]) -> dict[str, str]:
    meanings = {}
    for pair in ",".join(pairs).split(",") if pairs else ():
        name, _, meaning = pair.rpartition("=")
        if not name or meaning.strip() not in _WORDS:
            raise QuadwalkError(f"{mention('types')} takes NAME={'|'.join(_WORDS)}, not {pair!r}")
        meanings[key(name)] = meaning.strip()
    return meanings
