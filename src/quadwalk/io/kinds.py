"""Event types: what shops and trackers call a purchase, a cart, a view and a refund."""

import polars as pl

from quadwalk.errors import QuadwalkError
from quadwalk.io.names import STATUS, key
from quadwalk.io.options import ReadOptions, mention
from quadwalk.io.table import Column

_WORDS = {
    "purchase": "purchase purchased buy bought order ordered transaction sale sold paid payment "
    "completed ordercompleted rate rated rating review like play played listen watch watched read "
    "download 购买 下单 支付",
    "cart": "cart addtocart addedtocart addcart cartadd basket addtobasket productadded checkout "
    "begincheckout wishlist addtowishlist fav favorite favourite bookmark 加购 加入购物车 收藏",
    "view": "view viewed pv pageview viewitem productview productviewed itemview detail detailview "
    "click clicked selectitem visit 浏览 点击",
    "refund": "refund refunded return returned cancel cancelled canceled cancellation "
    "orderrefunded chargeback 退款 退货",
    "skip": "removefromcart productremoved impression viewitemlist search",
}
_MEANINGS = {word: meaning for meaning, words in _WORDS.items() for word in words.split()}
# An order's status is not a later event: the row itself is the purchase that came to nothing.
_UNDONE = "refunded returned cancelled canceled void voided failed declined 已退款 已取消 已退货"

KIND = pl.Enum(list(_WORDS))


def read_kinds(column: Column, options: ReadOptions) -> pl.Series:
    """Each row's KIND. A row that names none is a purchase."""
    is_status = key(column.cells.name) in STATUS
    meanings = _MEANINGS | dict.fromkeys(_UNDONE.split() if is_status else (), "skip")
    meanings |= _given(options.types or [])
    text = column.text()
    names = text.drop_nulls().unique(maintain_order=True)
    kinds = []
    for name in names:
        kind = meanings.get(key(name), "purchase" if is_status else None)
        if kind is None:
            column.refuse(
                text == name,
                f"is no known event type; give NAME={'|'.join(_WORDS)} for {mention('types')}, "
                f"or 'none' for {mention('type')}",
            )
        kinds.append(kind)
    return text.replace_strict(names, pl.Series(kinds, dtype=KIND), default=None).fill_null(
        "purchase"
    )


def _given(pairs: list[str]) -> dict[str, str]:
    meanings = {}
    for pair in ",".join(pairs).split(",") if pairs else ():
        name, _, meaning = pair.rpartition("=")
        if not name or meaning.strip() not in _WORDS:
            raise QuadwalkError(f"{mention('types')} takes NAME={'|'.join(_WORDS)}, not {pair!r}")
        meanings[key(name)] = meaning.strip()
    return meanings
