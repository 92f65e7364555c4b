"""`hybrid.constraints`: price phrases leave the query text, and become filters on the index's price field."""

import re
from typing import NamedTuple

from ...common import InvalidRequest
from ...index.schema import NUMBER_TYPES, Schema
from ...ingest.column_names import ColumnKeywords, split_name
from ...query import Constraint, queries
from .price_phrases import find_price_phrases

# Each matches a whole name, so that shipping_price, cost_price and price_per_kg are none of them.
_PRICE = "price prices preis prix precio preco prezzo prijs pris cena hinta fiyat harga цена ціна"
_CURRENT_PRICE = ColumnKeywords(
    f"{_PRICE} 价格 價格 価格 currentprice finalprice sellingprice "
    "unitprice variantprice variantsprice productprice itemprice "
    "ourprice offerprice offersprice priceamount pricevalue minprice pricemin verkaufspreis vkpreis bruttopreis "
    "preisbrutto cenabrutto prixttc "
    "售价 售價 现价 现售价 销售价 销售价格 商品价格 单价 單價 一口价 販売価格 値段 가격 판매가"
)
_SALE_PRICE = ColumnKeywords(
    "saleprice salesprice discountprice discountedprice specialprice angebotspreis aktionspreis 促销价 折扣价"
)
_REGULAR_PRICE = ColumnKeywords(
    "regularprice retailprice baseprice actualprice originalprice listprice normalpreis listenpreis 零售价 原价 定价"
)
_CURRENCY_CODES = frozenset({"usd", "eur", "euro", "gbp", "inr", "rs", "cny", "rmb", "chf", "jpy", "pln", "in", "元"})
_FILLER_TEXT = re.compile(r"\W*(?:(?:any|some|every)thing|all|items|products|alles|etwas|artikel|商品|东西)?\W*", re.I)


class ConstrainedText(NamedTuple):
    text: str  # without the phrases; empty if they were all of it
    constraints: tuple[Constraint, ...] = ()


def extract_constraints(schema: Schema, text: str, price_field: str | None) -> ConstrainedText:
    """`price_field` None selects the field by its name."""
    root_schema, schema = schema, schema.flattened if schema.nested_paths else schema
    if price_field is not None and schema.get_field(price_field, "[hybrid.price_field]").type not in NUMBER_TYPES:
        field_type = schema.fields[price_field].type
        raise InvalidRequest(f"[hybrid.price_field] takes a numeric field, but [{price_field}] is {field_type}")
    phrases = find_price_phrases(text)
    if not phrases or not (
        fields := [price_field] if price_field else find_price_fields(root_schema) or find_price_fields(schema)
    ):
        return ConstrainedText(text)
    field, fallback_field, *_ = *fields, None
    constraints = [Constraint(text[start:end], field, fallback_field, **bounds) for start, end, bounds in phrases]
    text = remove_spans(text, [phrase[:2] for phrase in phrases])
    return ConstrainedText("" if _FILLER_TEXT.fullmatch(text) else text, tuple(constraints))


def find_price_fields(schema: Schema) -> list[str]:
    """Return the price field, or a sale price and the regular price of the documents without one, or nothing."""
    names: dict[str, str] = {}
    for name, field in schema.fields.items():
        if field.type in NUMBER_TYPES:
            names.setdefault("".join([word for word in split_name(name) if word not in _CURRENCY_CODES]), name)
    current, sale, regular = (
        [names[key] for key in keywords.find_exact_matches(names)[:1]]
        for keywords in (_CURRENT_PRICE, _SALE_PRICE, _REGULAR_PRICE)
    )
    return current or sale + regular


def build_constraint_filter(schema: Schema, constraint: Constraint) -> queries.Query:
    """On a field of nested objects, one object must be in the range."""
    price_filter = _build_price_filter(constraint)
    if constraint.field in schema.fields:
        return price_filter
    return queries.Nested(path=schema.nested_paths.find_scope(constraint.field), query=price_filter)


def _build_price_filter(constraint: Constraint) -> queries.Query:
    bounds = {name: getattr(constraint, name) for name in ("gt", "gte", "lt", "lte")}
    in_range = queries.Range(field=constraint.field, **bounds)
    if constraint.fallback_field is None:
        return in_range
    has_price = queries.Range(field=constraint.field, gt=0)  # some exports write 0 for no sale price
    fallback_in_range = queries.Range(field=constraint.fallback_field, **bounds)
    return queries.Bool(
        should=(
            queries.Bool(filter=(has_price, in_range)),
            queries.Bool(filter=(fallback_in_range,), must_not=(has_price,)),
        )
    )


def remove_spans(text: str, spans: list[tuple[int, int]]) -> str:
    """`spans` are ascending. If the last ends `text`, a final space marks the remaining last word as finished."""
    starts, ends = zip(*spans, strict=True)
    pieces = [text[start:end] for start, end in zip((0, *ends), (*starts, len(text)), strict=True)]
    pieces = [
        piece.strip(" ,;:()，") if index < len(spans) else piece.lstrip(" ,;:)，") for index, piece in enumerate(pieces)
    ]
    return " ".join([piece for piece in pieces[:-1] if piece not in ("", "and", "und")] + pieces[-1:])
