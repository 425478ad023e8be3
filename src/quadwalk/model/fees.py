"""Lines of an order that are charges and no products, such as postage."""

import polars as pl

_CHARGES = "postage|shipping|carriage|freight|charges?|fees?|surcharge|discount|commission"
_CHARGES += "|versand(?:kosten)?|porto|livraison|运费|邮费|送料"
# Words that may stand beside one of those. A title with any other word is a product's.
_BESIDE = "and|bank|delivery|handling|packing|packaging|service|card|payment|standard|express"
_BESIDE += "|next|day|costs?|free|flat|rate|dotcom|amazon|frais|de"


def are_fees(titles: pl.Series) -> pl.Series:
    word = f"(?:{_CHARGES}|{_BESIDE})"
    pattern = rf"(?i)^\W*(?:{word}\W+)*(?:{_CHARGES})(?:\W+{word})*\W*$"
    return titles.str.contains(pattern).fill_null(False)
