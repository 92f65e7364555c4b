"""Finds price phrases, such as `under 500`, in English, German and Chinese query text. Reads no index data."""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice
from typing import Literal, NamedTuple

Operator = Literal["gt", "gte", "lt", "lte"]


def _build_alternation(words: str) -> str:
    """`words` are regular expressions separated by spaces. An underscore stands for white space."""
    return f"(?:{'|'.join(words.split()).replace('_', r'\s{1,3}')})"


_OPERATORS: dict[Operator, str] = {
    "lte": _build_alternation(
        "not?_more_than not_over not_above up_to upto within at_most maximum max\\.? nicht_mehr_als nicht_über "
        "bis_zu bis_maximal bis maximal höchstens <= ≤ 不超过 不超過 不高于 不高於 最多 最高 预算 預算"
    ),
    "gte": _build_alternation(
        "not?_less_than not_under not_below at_least minimum min\\.? starting_(?:at|from) nicht_unter mindestens ab "
        ">= ≥ 不低于 不低於 不少于 至少 最低"
    ),
    "lt": _build_alternation(
        "under below (?:less|lower|cheaper)_th[ae]n unter (?:weniger|günstiger|billiger)_als < "
        "低于 低於 小于 小於 少于 不到"
    ),
    "gt": _build_alternation(
        "over above (?:more|higher|greater)_than über ueber (?:mehr|teurer)_als > 高于 高於 大于 大於 超过 超過"
    ),
}
_UPPER_SUFFIX = _build_alternation(
    "(?:or|and|&)_(?:less|under|below|cheaper) oder_weniger 及?以下 以内 以內 之内 之內 内 內 封顶"
)
_LOWER_SUFFIX = _build_alternation("(?:or|and|&)_(?:more|over|above|up) oder_mehr 及?以上 起")
_CURRENCY_BEFORE = r"(?:us\$|[$€£¥₹₩₽]|(?<![a-z])(?:rs\.?|inr|usd|eur|gbp|chf|rmb|cny))"
_CURRENCY_AFTER = (
    r"(?:[$€£¥₹₩₽]|[,/]-(?: ?€)?|[块塊][钱錢]?|元|人民币"
    r"|(?:rs\.?|rupees?|inr|usd|dollars?|bucks|eur|euros?|gbp|quid|chf|franken|rmb|cny|yuan)(?![a-z]))"
)
_CHINESE_DIGITS = "零一二两兩三四五六七八九十百千万萬"
_NUMBER = (
    r"(?:\d{1,3}(?:[ ']\d00){1,2}(?!\d)|\d{1,3}(?:'\d{3}){1,3}|\d{1,12}(?:[.,]\d{1,3}){0,4})(?!\d)"
    rf"(?: ?(?:k|w(?= ?[以之元块])|thousand|tausend|lakhs?|lacs?)(?![a-z])|[百千万萬]\d?)?|[{_CHINESE_DIGITS}]{{1,9}}"
)
_MULTIPLIERS = {"k": 1e3, "w": 1e4, "thousand": 1e3, "tausend": 1e3, "lakh": 1e5, "lac": 1e5}
_PRICE_WORD = _build_alternation(
    "price_range priced? prices budget costs? costing preis 价格 價格 价位 價位 售价 预算 預算"
)


def _build_amount_pattern(name: str) -> str:
    return rf"(?:{_CURRENCY_BEFORE} ?)?(?P<{name}>{_NUMBER})(?: ?{_CURRENCY_AFTER})?"


_PHRASE = re.compile(
    rf"""(?: (?<! [a-zäöüß\d.,/-] ) | (?<= [a-z][,.] ) (?!\d) ) (?<! [{_CHINESE_DIGITS}] )
    (?: (?: for|für|at|with|in|im|zum ) \s (?: an?\s )? )?
    (?: (?P<price_word> {_PRICE_WORD} ) :? \s? (?: (?: of|is|von ) \s | [在为] )? )?
    (?: (?P<range_word> between|zwischen|from|von )? \s?
        (?P<range> LOW \s? (?P<link> and|und|to|bis|[-–~&到至] ) \s? HIGH )
        (?: 之[间間] | [以之][内內] )?
      | (?: {"|".join(f"(?P<{name}>{pattern})" for name, pattern in _OPERATORS.items())} )? \s{{0,3}} AMOUNT
        (?: \s? (?: (?P<upper_suffix> {_UPPER_SUFFIX} ) | (?P<lower_suffix> {_LOWER_SUFFIX} ) )
            (?! [a-z] | \s (?: \d | {_CURRENCY_BEFORE} ) ) )?
    ) (?: \s (?P<last_price_word> price \s range|price|budget|only ) \b )? (?P<particle> 的 )?""".replace(" ", "")
    .replace("\n", "")
    .replace("LOW", _build_amount_pattern("low"))
    .replace("HIGH", _build_amount_pattern("high"))
    .replace("AMOUNT", _build_amount_pattern("amount"))
)
_NUMERAL = re.compile(r"[\d十百千万萬]")
_CURRENCY = re.compile(f"{_CURRENCY_BEFORE}|{_CURRENCY_AFTER}")
# Nearly every phrase has one of these, so most texts with a number need no more than this scan.
_TRIGGER = re.compile(
    "|".join([*_OPERATORS.values(), _UPPER_SUFFIX, _LOWER_SUFFIX, "between|zwischen|from|von|之[间間]"])
)

_UNIT = re.compile(
    r"""[\s-]{0,3}(?:[%°"'″”×*/+]|x\s?\d|\d+/\d|[a-zµμ]+/[a-z]|(?:"""
    + _build_alternation(
        "[mck]?m [mk]?gs? gms? (?:kilo|milli)?gram(?:me?)?s? kilos? lbs? pounds? pfund oz ounces? tons? tonnen? "
        "(?:centi|milli|kilo|zenti)?met(?:er|re)[sn]? inch(?:es)? zoll ft foot feet yards? miles? sq square qm "
        "cu cubic m?l ltrs? lit(?:er|re)[sn]? gal gallons? qt quarts? cups? cc [kmgt]b [kmg]bps [kmg]?bits? "
        "[kmg]?hz fps dpi mp megapixels? p [km]?wh? watts? k?va? volts? m?ah amps? ohms? db decibels? hp ps rpm "
        "psi bar btu cfm gpm gph mph kmph lm lumens? nits lux kelvin degrees? grad percent prozent k?cal calories "
        "kalorien carbs ms secs? seconds? mins? minutes? h hrs? hours? days? weeks? months? yrs? years? yo "
        "sekunden minuten stunden tagen? wochen monaten? jahren? stars? sternen? ratings? reviews? bewertungen "
        "pcs? pieces? packs? count ct pages? sheets? words? threads? tc gsm spf ports? devices? users? players? "
        "people persons? guests? seats? seater stück teile seiten personen spieler times waist x"
    )
    + r")(?![a-zäöü])|[岁歲斤克米寸吋升瓦度人个個件天年月码碼层層分秒页頁位只支片包瓶盒袋套台匹吨噸]"
    r"|公[斤里分]|毫[米升安克]|厘米|英寸|小时|小時|平[方米]|周岁|像素|[粒条條张張本次级級楼樓])"
)
_NUMBER_CONTINUATION = re.compile(r"[a-z]|-\w| (?:m|b|tr)illion| mi(?:o|lliarde)|[亿億]")
# `in` is a unit, unless a word follows and the number is too large for inches.
_INCHES = re.compile(r"\s?in\b(?P<word> (?!wide|deep|high|long|tall|x\b)[a-z])?")
_MAX_INCHES = 120
_CLAUSE_END = re.compile(
    r"\s*(?:$|[,;!?)。、]|\.(?!\d))|\s+(?:for|with|without|in|and|or|from|by|on|that|near|für|mit|ohne|und|oder|von)\b"
)
_MEASURE_BEFORE = re.compile(
    r"(?:\b(?:sizes?|ages?|aged|rating|rated|reviews|stars?|score|weight|weighs?|weighing|length|width|height|depth"
    r"|capacity|speed|spf|bmi|iso|ph|temperatures?|year|alter|größe|gewicht|länge|breite|höhe|bewertung)"
    r"|年龄|体重|身高|重量|评分|尺寸|尺码|销量|容量|温度)(?: of| is)?\W{0,3}$"
)
_CHILD_BEFORE = re.compile(
    r"\b(?:kids?|child|children|bab(?:y|ies)|toddlers?|infants?|boys?|girls?|teens?|kinder|jungen|mädchen)\W{0,3}$"
)
_ADULT_BEFORE = re.compile(
    r"\b(?:(?:wo)?m[ae]n|ladies|adults?|seniors?|people|frauen|männer|damen|herren|erwachsene|senioren)\W{0,3}$"
)
_MAX_CHILD_AGE = 18
_MAX_ADULT_AGE = 90
_YEARS = range(1900, 2050)
# These mostly state a capacity (up to 4K) or are part of a name (Air Max 90), so they need a currency or a price word.
_AMBIGUOUS_OPERATOR = re.compile(r"(?:max|min)\.?|minimum|maximum|最[多高低]")
_RESOLUTION = re.compile(r"[2458] ?k")
_MIN_AMOUNT = 20  # in an ambiguous phrase, a smaller number counts something: under 3 drawers, up to 4
_MAX_TEXT_LENGTH = 200  # characters; in a longer text, a comparison is rarely an instruction
_MAX_PHRASES = 4


class PricePhrase(NamedTuple):
    start: int
    end: int
    bounds: dict[Operator, float]


def find_price_phrases(text: str) -> list[PricePhrase]:
    if len(text) > _MAX_TEXT_LENGTH or not _NUMERAL.search(text):
        return []
    text = text.lower() if text.isascii() else "".join(map(_fold_character, text))
    if not (_TRIGGER.search(text) or _CURRENCY.search(text) or re.search(_PRICE_WORD, text)):
        return []
    return list(islice(_iter_price_phrases(text), _MAX_PHRASES))


def _fold_character(character: str) -> str:
    """Fold case and width, but keep the offsets."""
    folded = unicodedata.normalize("NFKC", character).lower().replace("’", "'")
    return folded if len(folded) == 1 else character


def _iter_price_phrases(text: str) -> Iterator[PricePhrase]:
    for match in _PHRASE.finditer(text):
        if (bounds := _parse_bounds(match)) and _is_price(match, bounds):
            yield PricePhrase(match.end() - len(match[0].lstrip()), match.end(), bounds)


def _parse_bounds(match: re.Match[str]) -> dict[Operator, float]:
    """Return no bounds for an amount that is not compared with anything."""
    if match["range"]:
        (low, low_multiplier), (high, multiplier) = _parse_amount(match["low"]), _parse_amount(match["high"])
        if low_multiplier == 1 and low < high:  # 10-15k
            low_multiplier = multiplier
        low, high = sorted((float(low * low_multiplier), float(high * multiplier)))
        return {"gte": low, "lte": high}
    operator: Operator | None = next((name for name in _OPERATORS if match[name]), None)
    if operator is None and (match["upper_suffix"] or match["price_word"] in ("budget", "预算", "預算")):
        operator = "lte"
    if operator is None and match["lower_suffix"]:
        operator = "gte"
    number, multiplier = _parse_amount(match["amount"])
    return {operator: float(number * multiplier)} if operator else {}


def _parse_amount(text: str) -> tuple[Decimal, int]:
    """Return a number and its multiplier. A separator before exactly three digits groups thousands."""
    digits, suffix = re.findall(r"([\d.,' ]*)(.*)", text)[0]
    if not digits:
        return _parse_chinese_number(Decimal(0), suffix), 1
    integer, *fraction = re.split(r"[.,](?=\d{1,2}$)", digits.strip())
    number = Decimal(".".join([re.sub(r"\D", "", integer), *fraction]))
    if suffix.isascii():
        return number, int(_MULTIPLIERS.get(suffix.removesuffix("s"), 1))
    return (
        (number, int(unicodedata.numeric(suffix))) if len(suffix) == 1 else (_parse_chinese_number(number, suffix), 1)
    )


def _parse_chinese_number(digit: Decimal, numerals: str) -> Decimal:
    """`digit` precedes `numerals`. A final digit takes the next lower unit: 一千五 is 1,500."""
    total, unit = Decimal(0), 10
    for numeral in numerals:
        value = 2 if numeral in "两兩" else int(unicodedata.numeric(numeral))
        if value < 10:
            digit, unit = Decimal(value), unit if value else 10
        else:
            total = ((total + digit) or Decimal(1)) * value if value == 10_000 else total + (digit or 1) * value
            digit, unit = Decimal(0), value
    return total + digit * unit / 10


def _is_price(match: re.Match[str], bounds: dict[Operator, float]) -> bool:
    """Whether the amounts are money, and not a measure, an age, a year or a part of a name."""
    phrase, before, after = match[0], match.string[: match.start()], match.string[match.end() :]
    if match["link"] in ("and", "und", "&") and not match["range_word"]:
        return False
    ends_with_number = match.end() == max(match.end("amount"), match.end("high"))
    if ends_with_number and _NUMBER_CONTINUATION.match(after):
        return False
    if _CURRENCY.search(phrase):
        return True
    amount = max(bounds.values())
    if ends_with_number:
        if _UNIT.match(after):
            return False
        if (inches := _INCHES.match(after)) and (amount <= _MAX_INCHES or not inches["word"]):
            return False
    if match["price_word"] or match["last_price_word"] not in (None, "only"):
        return True
    if _MEASURE_BEFORE.search(before) or _is_age(before, bounds):
        return False
    is_delimited = not ends_with_number or _CLAUSE_END.match(after) is not None or not after.lstrip()[0].isascii()
    if match["range"]:
        are_years = all(bound in _YEARS for bound in bounds.values())
        is_marked = match["range_word"] or match["particle"] or re.search("[间間内內]", phrase)
        is_large = amount >= _MIN_AMOUNT or match["range_word"] in ("between", "zwischen")
        return bool(is_marked) and is_delimited and is_large and not are_years
    if match["upper_suffix"] or match["lower_suffix"]:
        # In English, `10 and under` is an age, and `iphone 12 and above` a model.
        is_large = match["upper_suffix"] is not None and amount > _MAX_ADULT_AGE
        return is_large or (not phrase.isascii() and amount >= _MIN_AMOUNT)
    if match["lt"] or match["gt"] == "above":
        return is_delimited or amount >= _MIN_AMOUNT
    operator = match["lte"] or match["gte"] or match["gt"]
    return (
        is_delimited
        and (amount >= _MIN_AMOUNT or match["gt"] is not None)
        and not _AMBIGUOUS_OPERATOR.fullmatch(operator)
        and not _RESOLUTION.fullmatch(match["amount"])
        and not (amount in _YEARS and amount % 100 not in (0, 99))
    )


def _is_age(before: str, bounds: dict[Operator, float]) -> bool:
    """`kids under 5` and `women over 50` are ages, while `men under 50` is more often a price."""
    if _CHILD_BEFORE.search(before):
        return max(bounds.values()) <= _MAX_CHILD_AGE
    return (
        bounds.keys() <= {"gt", "gte"} and min(bounds.values()) <= _MAX_ADULT_AGE and bool(_ADULT_BEFORE.search(before))
    )
