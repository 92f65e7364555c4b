"""The text parser behind `hybrid.constraints`."""

import pytest

from alphafuse.search.rewrite.price_phrases import find_price_phrases


@pytest.mark.parametrize(
    ("text", "phrase", "bounds"),
    [
        ("tv under 15000", "under 15000", {"lt": 15_000}),
        ("Kurta BELOW ₹800 for women", "BELOW ₹800", {"lt": 800}),
        ("watch over $20", "over $20", {"gt": 20}),
        ("lamp between 20 and 50", "between 20 and 50", {"gte": 20, "lte": 50}),
        ("phone under 15k", "under 15k", {"lt": 15_000}),
        ("phone under 1.5k", "under 1.5k", {"lt": 1_500}),
        ("phone between 10-15k", "between 10-15k", {"gte": 10_000, "lte": 15_000}),
        ("laptop under Rs. 1,00,000/-", "under Rs. 1,00,000/-", {"lt": 100_000}),
        ("bike under 1.2 lakh", "under 1.2 lakh", {"lt": 120_000}),
        ("sofa for less than $1,299.99", "for less than $1,299.99", {"lt": 1_299.99}),
        ("iphone 13 under 50 000", "under 50 000", {"lt": 50_000}),
        ("phone under 20000 5g", "under 20000", {"lt": 20_000}),
        ("under 500 earphones", "under 500", {"lt": 500}),
        ("tv under 15000 in india", "under 15000", {"lt": 15_000}),
        ("pen over 10", "over 10", {"gt": 10}),
        ("pen between 5 and 15", "between 5 and 15", {"gte": 5, "lte": 15}),
        ("above 2000 watches", "above 2000", {"gt": 2_000}),
        ("tv 20000 or less", "20000 or less", {"lte": 20_000}),
        ("earphones upto 500", "upto 500", {"lte": 500}),
        ("mug no more than 12 dollars", "no more than 12 dollars", {"lte": 12}),
        ("gifts $25 or less", "$25 or less", {"lte": 25}),
        ("boots $50-$100", "$50-$100", {"gte": 50, "lte": 100}),
        ("ring at least £200", "at least £200", {"gte": 200}),
        ("desk price max 300", "price max 300", {"lte": 300}),
        ("shoes for men under 50", "under 50", {"lt": 50}),
        ("toys for kids under 500", "under 500", {"lt": 500}),
        ("under armour shirt under 40", "under 40", {"lt": 40}),
        ("Sofa unter 1.000 €", "unter 1.000 €", {"lt": 1_000}),
        ("Lampe bis 19,99 Euro", "bis 19,99 Euro", {"lte": 19.99}),
        ("Uhr über 1.299,50€", "über 1.299,50€", {"gt": 1_299.5}),
        ("Tisch zwischen 100 und 200 Euro", "zwischen 100 und 200 Euro", {"gte": 100, "lte": 200}),
        ("Stuhl von 20 bis 50", "von 20 bis 50", {"gte": 20, "lte": 50}),
        ("Wein ab 30 EUR", "ab 30 EUR", {"gte": 30}),
        ("500元以下的耳机", "500元以下的", {"lte": 500}),
        ("耳机５００以内", "５００以内", {"lte": 500}),
        ("手机2000到3000元", "2000到3000元", {"gte": 2_000, "lte": 3_000}),
        ("不超过1万的笔记本", "不超过1万的", {"lte": 10_000}),
        ("一千五以内的手机", "一千五以内的", {"lte": 1_500}),
        ("两百块以上口红", "两百块以上", {"gte": 200}),
        ("价格低于300的面霜", "价格低于300的", {"lt": 300}),
        ("低于100块耳机", "低于100块", {"lt": 100}),
        ("千元以下手机", "千元以下", {"lte": 1_000}),
    ],
)
def test_price_phrase_is_found(text, phrase, bounds):
    assert [(text[start:end], found) for start, end, found in find_price_phrases(text)] == [(phrase, bounds)]


@pytest.mark.parametrize(
    "text",
    """Under Armour|Under Armour 500|under 5 kg|under 500g|over ear|toys under 5 years|up to 100 mbps|thunder 500
    |tv under 50 in|vanity under 30 in. wide|tv under 55"|over 50%|toys for kids under 5|vitamins for women over 50
    |size under 10|rating above 4|films between 1990 and 2000|between 2 and 4 players|between 20 and 50 cm|hdmi up to 4k
    |table up to 12 guests|over 1000 puzzles|nike air max 90|iphone 15 pro max 256|tennis 10 and under|10-20|2 in 1
    |$25 gift card|under 1/2 inch|under 18-volt|under 2.5mm|ab 3 Jahren|bis 120 kg|unter 5 Liter|ab 2020|3岁以下玩具
    |5公斤以下|低于5公斤|100ml以内|三只松鼠|10元|iphone12以上
    |above 75 nmol/l|rs 200-300x|save up to $5 billion""".replace("\n    ", "").split("|"),
)
def test_other_comparisons_are_not_prices(text):
    assert find_price_phrases(text) == []
