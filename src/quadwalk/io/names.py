"""The usual names of columns, compared without case, spacing or punctuation."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

Names = frozenset[str]

# The path of a nested field, RecBole's ":type", a closing "(unit)", and punctuation.
_IGNORED = re.compile(
    r"^(?:items|ecommerce|properties)\.|:(?:token|float)(?:_seq)?$"
    r"|(?<=\w)\s*[(\[][^()\[\]]*[)\]]\s*$|[\W_]"
)


@lru_cache(maxsize=1024)
def key(name: str) -> str:
    """`Customer ID`, `customer_id` and `customerId` have the same key."""
    return _IGNORED.sub("", unicodedata.normalize("NFKC", name[:200]).casefold())


def _names(stems: str, endings: str = "") -> Names:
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
_RARER_THINGS = "joke news post story show episode album course job paper hotel venue place poi"
_NUMBER = "no nr num number nummer code ref reference 号 编号 编码"
_ID = "id ids no nr num number nummer code key uuid idx 编号 编码"
_OCCASIONS = "event order purchase invoice transaction sale rating review unixreview visit"
_ORDERS = "basket order salesorder 订单 bestell bestellung commande pedido"
_RECEIPTS = (
    "invoice receipt bill transaction trans txn 交易 发票 rechnung rechnungs facture factura"
)

EMAIL = _names("email customeremail useremail billingemail emailaddress")
SESSION = _names("session usersession gasession", "- id key") | _names("visitid")
STATUS = _names("status orderstatus financialstatus paymentstatus poststatus 订单状态")
PRICE = [  # of one unit, the best names first
    _names("unitprice priceeach priceperunit itemcost 单价"),
    _names("price priceusd 价格 preis prix precio") | _names("item product lineitem", "price"),
    _names("variant regular sale sales", "price"),
]
REVIEW_TEXT = _names("text body content comment review reviewtext reviewbody verifiedpurchase")
CATEGORY_LISTS = _names("categories productcategories genres tags authors artists directors")
CATEGORY_LISTS |= _names("actors cast")
ITEM_LISTS = _names("items lineitems products skus", "- purchased bought") | _names("basket")
ITEM_LISTS |= _names("item product movie", "ids list idlist")
# Variants of a product have one value in a GROUP column, or its id in a PARENT column.
GROUP = _names("handle urlhandle itemgroupid")
PARENT = _names("parent", "- id sku") | _names("postparent")
# Flags that say how an item is sold just now, which is no category.
STATE = _names("active available published visible featured new sale onsale promotion promo")
STATE |= _names("expired discontinued deleted instock stock taxable bestseller giftcard enabled")
STATE |= frozenset(f"is{name}" for name in STATE)
CODE = _names("zip zipcode postcode postalcode pincode plz phone occupation 邮编")  # no amounts

# These names play their role only if the column's values suit it: see `roles.py`.
LIKED = _names("like liked recommend recommended") | _names("votedup thumbsup myscore vote")
LIKED |= _names("islike isliked isrecommended preference")
LABEL = _names("label target y response")
OUTCOME = _names("click clicked purchased bought converted conversion watched interacted")
OUTCOME |= _names("isclick isclicked ispurchase ispurchased isread")
USAGE = _names("hours minutes seconds ms", "- played watched listened") | _names("weight")
USAGE |= _names("play watch listen dwell view", "time duration") | _names("playtimeforever")
USAGE |= _names("click view purchase event", "s count") | _names("watchratio frequency confidence")
# Numbers that may say how much a user cared, or may be money or something else: these are asked.
UNCLEAR = LABEL | _names("value eventvalue amount duration progress relevance feedback")

# For each role, tiers of names: a later tier counts only where no earlier one is present.
NAMES: dict[str, list[Names]] = {
    "user": [
        _names(_PEOPLE, f"- {_ID}") | _names("uid users iduser idcustomer idclient idcliente"),
        _names("customeruser", "- id"),
        EMAIL | _names("username customername 用户名"),
        _names("userpseudo anonymous fullvisitor effectiveuser appinstance distinct steam", "id"),
        SESSION,
        _names("cookie device profile player", "id"),
    ],
    "visitor": [_names("userpseudo anonymous fullvisitor appinstance visitor client cookie", "id")],
    "item": [
        _names(_THINGS, f"- {_ID}")
        | _names("sku productsku itemsku variantsku lineitemsku", "- id code")
        | _names("iid items isbn isbn10 isbn13 asin stockcode iditem idproduct 货号"),
        _names("ean upc gtin barcode variantid parentasin materialnumber"),
        _names("artist", "- id name"),
        _names(_RARER_THINGS, "id"),
        _names(_THINGS, "name title 名称") | _names("title lineitemname"),
        _names("item product", "description"),
    ],
    "rating": [
        _names("rating ratings stars score overall 评分 打分 星级 bewertung")
        | _names("book movie product item user review star", "rating score"),
        LIKED,
    ],
    "time": [
        _names("time timestamp ts date datetime unixtime 时间 时间戳 日期 datum zeit fecha")
        | _names(_OCCASIONS, "time timestamp ts date datetime dt")
        | _names("ordered purchased rated viewed played occurred", "at on")
        | _names("下单 购买 订单 评分 交易", "时间 日期")
        | _names("bestelldatum tdat orderpurchasetimestamp datehour datehourminute"),
        _names("created createdat createdon createddate datecreated timestampcreated 创建时间"),
        _names("dateadded addedat"),
        _names("day dt"),
    ],
    "quantity": [
        _names("quantity qty units count plays playcount listens listencount 数量 购买数量 次数")
        | _names("order ordered item product lineitem", "quantity qty")
        | _names("quantityordered qtyordered quantitypurchased unitssold 播放次数 menge anzahl")
        | _names("cantidad quantité strength"),
        USAGE | _names("amount itemspurchased"),
    ],
    "type": [
        _names("event action behavior behaviour interaction", "- type name")
        | _names("transactiontype 行为 行为类型 事件类型"),
        _names("type 类型"),
        STATUS,
        LABEL | OUTCOME,
    ],
    "value": [_names("value eventvalue")],
    "cancelled": [_names("cancelled canceled iscancelled iscanceled voided", "- at on date")],
    "basket": [
        _names(_ORDERS, "id key uuid"),
        _names(_ORDERS, f"- {_NUMBER} name") | _names("idorder"),
        _names(_RECEIPTS, f"- id key {_NUMBER}"),
        _names("cart checkout purchase ticket", "id no number"),
        SESSION,
        _names("name number id"),
    ],
    "id": [
        _names("event interaction message insert", "id uuid"),
        _names("lineitem orderitem orderline orderdetail line review rating", "id"),
        _names("id uuid"),
    ],
    "title": [
        _names(_THINGS, "name title 名称") | _names("title lineitemname 标题 书名 片名 titel"),
        _names("name 名称 bezeichnung") | _names(_THINGS) | _names("posttitle headline"),
        _names("description productdescription itemdescription"),
    ],
    "description": [
        _names(f"{_THINGS} long", "description desc 描述") | _names("description 描述 简介"),
        _names("body bodyhtml detaildesc beschreibung descripcion descripción postcontent"),
        _names("shortdescription overview synopsis plot abstract summary blurb about desc"),
        _names("text content"),
    ],
    "categories": [
        CATEGORY_LISTS
        | _names(
            "category subcategory maincategory productcategory itemcategory genre tag department "
            "aisle brand manufacturer vendor producttype productgroup collection author bookauthor "
            "maincat itembrand productbrand productsubclass commodity subcommodity "
            "artist director actor composer creator publisher developer studio",
            "- id name code desc 1 2 3 4 5",
        )
        | _names("类别 分类 类目 品类 品牌 标签 商品类别 商品分类 作者 歌手 导演")
        | _names("kategorie marke categoria catégorie autor auteur")
    ],
}

# In a file of items or users, "id" is name enough for the ids, and "type" is no event's.
ITEM_NAMES = NAMES | {
    "item": [NAMES["item"][0], _names("id 编号"), *NAMES["item"][1:], GROUP, _names("name")],
    "categories": [NAMES["categories"][0] | _names("type class 类型")],
}
USER_NAMES = [NAMES["user"][0], _names("id 编号"), *NAMES["user"][1:]]

# What marks a row as a header. Everyday words such as "story" or "hours" could be values.
_KNOWN = frozenset().union(
    *(NAMES[role][0] for role in NAMES if role != "description"),
    *NAMES["user"][:5],
    *ITEM_NAMES["item"],
    *NAMES["title"],
    *NAMES["time"][:2],
    *NAMES["type"][:3],
    *NAMES["basket"][:2],
)


def is_known(name: str) -> bool:
    return key(name) in _KNOWN


def among(columns: Iterable[str], *tiers: Names) -> list[str]:
    """The columns that have any of these names, in the order of the tiers."""
    keys = {name: key(name) for name in columns}
    return list(dict.fromkeys(name for tier in tiers for name in keys if keys[name] in tier))


def candidates(columns: Sequence[str], tiers: list[Names]) -> list[str]:
    """The columns whose names suit a role best. `product_id` beats `product`, its own stem."""
    found = next(filter(None, (among(columns, tier) for tier in tiers)), [])
    present = set(map(key, found))
    return [name for name in found if not any(key(name) + end in present for end in _ID.split())]
