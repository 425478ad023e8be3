"""The usual names of columns, compared without case, spacing or punctuation."""

import re
import unicodedata


def key(name: str) -> str:
    """`Customer ID`, `customer_id` and `customerId` have the same key; a (unit) is left out."""
    plain = unicodedata.normalize("NFKC", name[:200]).casefold()
    return re.sub(r"(?<=\w)\s*[(\[][^()\[\]]*[)\]]\s*$|[\W_]", "", plain)


def _names(stems: str, endings: str = "") -> frozenset[str]:
    """Each stem with each ending, of which "-" is none."""
    tails = endings.replace("-", "").split(" ")
    return frozenset(stem + tail for stem in stems.split() for tail in tails)


_PEOPLE = (
    "user customer cust client household member account buyer shopper visitor viewer reviewer "
    "reader listener subscriber person 用户 客户 顾客 会员 买家 kunde kunden usuario cliente"
)
_THINGS = (
    "item product prod article movie film book song track video game goods recipe business app "
    "anime content 商品 物品 产品 电影 图书 artikel produkt produit producto"
)
_ID = "id ids no nr num number nummer code key uuid idx 编号 编码"
_OCCASIONS = "event order purchase invoice transaction sale rating review unixreview visit"

STATUS = _names("status orderstatus financialstatus paymentstatus 订单状态")
LISTS = _names("categories productcategories genres tags")  # named for holding several values

# For each role, tiers of names: a later tier counts only where no earlier one is present.
NAMES: dict[str, list[frozenset[str]]] = {
    "user": [
        _names(_PEOPLE, f"- {_ID}") | _names("uid users iduser idcustomer idclient idcliente"),
        _names("email customeremail useremail emailaddress username customername 用户名"),
        _names("session usersession", "- id"),
    ],
    "item": [
        _names(_THINGS, f"- {_ID}")
        | _names("sku productsku itemsku variantsku lineitemsku", "- id code")
        | _names("iid items isbn isbn10 isbn13 asin stockcode iditem idproduct 货号"),
        _names("ean upc gtin barcode variantid parentasin"),
        _names("artist", "- id name"),
        _names(_THINGS, "name title 名称") | _names("title lineitemname"),
    ],
    "rating": [
        _names("rating ratings stars score overall 评分 打分 星级 bewertung")
        | _names("book movie product item user review star", "rating score")
    ],
    "time": [
        _names("time timestamp ts date datetime unixtime 时间 时间戳 日期 datum zeit fecha")
        | _names(_OCCASIONS, "time timestamp ts date datetime")
        | _names("ordered purchased rated viewed played occurred", "at on")
        | _names("下单 购买 订单 评分 交易", "时间 日期")
        | _names("bestelldatum tdat"),
        _names("created createdat createdon createddate datecreated 创建时间"),
    ],
    "quantity": [
        _names("quantity qty units count plays playcount listens listencount 数量 购买数量 次数")
        | _names("order ordered item product lineitem", "quantity qty")
        | _names("quantityordered qtyordered quantitypurchased unitssold 播放次数 menge anzahl")
        | _names("cantidad quantité strength")
    ],
    "type": [
        _names("event action behavior behaviour interaction", "- type name")
        | _names("transactiontype 行为 行为类型 事件类型"),
        _names("type 类型"),
        STATUS,
    ],
    "title": [
        _names(_THINGS, "name title 名称") | _names("title lineitemname 标题 书名 片名 titel"),
        _names("name 名称 bezeichnung") | _names(_THINGS),
        _names("description productdescription itemdescription"),
    ],
    "categories": [
        LISTS
        | _names(
            "category subcategory maincategory productcategory itemcategory genre tag department "
            "aisle brand manufacturer vendor producttype productgroup collection author bookauthor",
            "- id name code 1 2 3",
        )
        | _names(
            "类别 分类 类目 品类 品牌 标签 商品类别 商品分类 kategorie marke categoria catégorie"
        )
    ],
}

# An items file has no event types, and its ids need no more name than "id".
ITEM_NAMES = NAMES | {
    "item": [NAMES["item"][0], _names("id 编号"), *NAMES["item"][1:], _names("name")],
    "categories": [NAMES["categories"][0] | _names("type 类型")],
}

_KNOWN = frozenset().union(*(tier for tiers in (NAMES | ITEM_NAMES).values() for tier in tiers))


def is_known(name: str) -> bool:
    return key(name) in _KNOWN


def candidates(columns: list[str], tiers: list[frozenset[str]]) -> list[str]:
    """The columns whose names suit a role best. `product_id` beats `product`, its own stem."""
    keys = {name: key(name) for name in columns}
    for tier in tiers:
        found = [name for name in columns if keys[name] in tier]
        if found:
            present = {keys[name] for name in found}
            return [
                name
                for name in found
                if not any(keys[name] + ending in present for ending in _ID.split())
            ]
    return []
