"""Classifies columns by name, in the common languages of commerce."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

_WORD = re.compile(r"[^\W\d_]+")
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])")


def sanitize_field_name(heading: str) -> str:
    """Remove the characters that are special in field paths and patterns: dots, `*` and `^`."""
    return " ".join(re.sub(r"[.*^]", "", re.sub(r"(?<=\w)\.(?=\w)", "_", heading)).split())


@lru_cache(maxsize=4096)
def normalize_name(name: str) -> str:
    """Fold case and remove spaces, dots, hyphens and underscores. A leading `_` is kept."""
    return name[:1].casefold() + re.sub(r"[\s_.-]", "", name[1:].casefold())


@lru_cache(maxsize=4096)
def split_name(name: str) -> tuple[str, ...]:
    """Return lower-case words without accents, omitting a unit or language in brackets."""
    spaced = re.sub(r"(?<=.)\([^()]*\)", " ", _CAMEL_CASE_BOUNDARY.sub(" ", unicodedata.normalize("NFKC", name)))
    return tuple(_WORD.findall(_strip_accents(spaced)))


def _strip_accents(text: str) -> str:
    decomposed = unicodedata.normalize("NFD", text.casefold().replace("ł", "l"))
    return unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", decomposed))


class ColumnKeywords:
    """Words that indicate a kind of column. `*` is a wildcard for the rest of a German or Chinese compound."""

    def __init__(self, words: str) -> None:
        self.words = _strip_accents(words).split()
        self._pattern = re.compile("|".join(word.replace("*", ".*") for word in self.words))

    def __contains__(self, name: str) -> bool:
        words = split_name(name)
        return any(map(self._pattern.fullmatch, (*words, "".join(words))))

    def matches_last_word(self, name: str) -> bool:
        """Whether the last word of `name`, which is the head noun in English, is one of the keywords."""
        words = split_name(name)
        return any(map(self._pattern.fullmatch, (*words[-1:], "".join(words))))

    def find_exact_matches(self, names: Iterable[str]) -> list[str]:
        """Return the `names` that equal a keyword, in keyword order."""
        ranked = [
            (self.words.index(joined_name), name)
            for name in names
            if (joined_name := "".join(split_name(name))) in self.words
        ]
        return [name for _, name in sorted(ranked)]


FOREIGN_TITLE = ColumnKeywords(
    "titel produktname artikelname bezeichnung artikelbezeichnung produktbezeichnung kurzbezeichnung kurzbez produkt "
    "artikel nazwa nazwaproduktu nazwatowaru tytul titre nom nomduproduit libelle produit titulo nombre "
    "nombredelproducto producto nome nomeprodotto nomedoproduto titolo prodotto produto naam productnaam namn navn "
    "nimi nazev nev urunadı baslık nama namaproduk название наименование названиетовара товар назва 标题 商品标题 "
    "宝贝标题 商品名称 商品名 产品名称 产品名 名称 品名 书名 商品 产品 標題 商品名稱 產品名稱 名稱 タイトル 名前 "
    "製品名 상품명 제품명 제목 이름"
)
TITLE = ColumnKeywords(
    "title producttitle productname itemtitle itemname name displayname titleen nameen posttitle headline "
    f"{' '.join(FOREIGN_TITLE.words)} product item designation label"
)
ID = ColumnKeywords(
    "id productid itemid objectid docid documentid uniqid uniqueid uuid guid uid productuid handle urlhandle sku "
    "skuid productsku itemsku sellersku asin productcode itemcode stockcode itemnumber itemno productnumber "
    "articlenumber articleid partnumber artikelnummer artikelnr artnr produktnummer produktid kodproduktu indeks "
    "codigo codice артикул 商品id 产品id 商品编号 产品编号 商品编码 产品编码 编号 货号 商品コード 商品番号 상품코드 "
    "상품번호 code kod reference referencia ref gtin ean upc isbn barcode slug"
)
CODE = ColumnKeywords(
    "id ids uid uuid guid sku skus asin mpn gtin ean upc isbn barcode code codes zip zipcode postcode plz phone "
    "telephone tel fax mobile handle slug ref reference referencia model version partnumber partno itemnumber itemno "
    "productnumber articlenumber modelnumber serialnumber phonenumber *nummer artikelnr artnr kod kodproduktu indeks "
    "codigo codice артикул *编号 *编码 *货号 *型号 *条码 *条形码 *电话 *邮编 商品id 产品id *コード *番号 *코드 *번호"
)
MONEY = ColumnKeywords(
    "*price prices cost costs msrp mrp rrp fee *preis *preise uvp cena ceny koszt prix precio preco prezzo prijs pris "
    "hinta fiyat harga цена стоимость ціна *价 *价格 *金额 *價 *價格 *価格 *値段 *가격 판매가"
)
MEASURE = ColumnKeywords(
    "rating ratings stars score discount amount weight grams length width height depth volume margin popularity lat "
    "latitude lon lng longitude *gewicht lange breite hohe bewertung rabatt waga ocena rabat poids peso вес рейтинг "
    "*评分 *重量 *折扣"
)
COUNT = ColumnKeywords(
    "count counts qty quantity stock inventory reviews votes sold sales views likes num noofratings numberofratings "
    "anzahl menge *bestand ilosc stan quantite cantidad количество остаток *数量 *库存 *销量 *数"
)
FLAG = ColumnKeywords(
    "is has can allow allowed instock onsale available active enabled published featured visible taxable verfugbar "
    "aktiv lieferbar dostepny 是否* 有货"
)
DATE = ColumnKeywords(
    "date dates datetime timestamp created updated modified added released published launched expires *datum fecha "
    "дата *日期 *时间"
)
PROSE = ColumnKeywords(
    "description descriptions desc text body content summary abstract overview plot details about features "
    "*beschreibung langtext kurztext opis descripcion descricao descrizione omschrijving beskrivning popis описание "
    "*描述 *简介 *详情 *介绍 *说明 *内容 *説明 *설명"
)
LIST = ColumnKeywords(
    "tags keywords labels categories genres collections actors cast authors colors colours sizes upsells "
    "crosssells kategorien schlagworte tagi etiquetas теги *标签 *关键词"
)
CATEGORY = ColumnKeywords(
    "*category *categories type model genre genres department collection collections *kategorie *kategorien *gruppe "
    "kategoria categorie categoria категория *分类 *类目 *类别 *品类 *类型 カテゴリ* 카테고리"
)
BRAND = ColumnKeywords(
    "brand brands vendor manufacturer maker make author authors artist director publisher marke hersteller marka "
    "producent marque marca merk бренд производитель *品牌 *作者 ブランド 브랜드"
)
VARIANT = ColumnKeywords(
    "color colour size material variant flavor flavour edition year farbe grosse kolor rozmiar couleur taille talla "
    "цвет размер *颜色 *尺码 *规格 *材质"
)
PEOPLE = ColumnKeywords("actors cast characters starring performers *演员 主演")
TAG = ColumnKeywords("tag tags keywords labels schlagworte tagi etiquetas теги *标签 *关键词")
# Operational columns: useful in filters and rules, but not searched for, and they change between exports.
OPERATIONAL = ColumnKeywords(
    "status availability visibility currency tax policy tracker fulfillment shipping delivery unit hours stock "
    "inventory verfugbarkeit lieferzeit wahrung dostepnosc waluta *状态 *单位"
)
LINK = ColumnKeywords("url urls link links href src image images img thumbnail photo picture bild *链接 *图片")
BARCODE = ColumnKeywords(
    "*barcode barcodes gtin ean eancode eannr upc upca isbn issn strichcode strichkode streckkod streepjescode "
    "viivakoodi barkod barre barres barras kreskowy штрихкод *条码 *条形码 *條碼 バーコード 바코드"
)
# Columns that refer to other products. The words of RELATION also begin names such as "related keywords".
CROSS_SELL = ColumnKeywords(
    "*crosssell* *upsell* alsobought alsobuy alsoview* boughttogether frequentlyboughttogether buyafterviewing "
    "seealso configurablevariation* bundlevalues *相关商品* *关联商品* *推荐商品*"
)
RELATION = ColumnKeywords(
    "related similar recommended recommendations associated grouped complementary alternatives accessories parent "
    "zubehor* ahnliche verwandte"
)
_PRODUCTS = ColumnKeywords("product products items skus ids asins handles related parent artikel produkte")


def is_reference_name(name: str) -> bool:
    """Whether the name alone shows that the column lists other products."""
    return name in CROSS_SELL or (
        name in RELATION and (_PRODUCTS.matches_last_word(name) or ID.matches_last_word(name))
    )


def find_title_name(names: Iterable[str]) -> str | None:
    return next(iter(TITLE.find_exact_matches(names)), None)


def is_money(name: str) -> bool:
    return (
        name in MONEY
        and name not in DATE
        and "评价" not in name
        and not (CODE.matches_last_word(name) or OPERATIONAL.matches_last_word(name))
    )


def is_quantity(name: str) -> bool:
    return is_money(name) or ((name in MEASURE or name in COUNT) and not CODE.matches_last_word(name))


def is_known_column_name(name: str) -> bool:
    return any(
        keywords.matches_last_word(name) for keywords in (TITLE, CODE, MONEY, MEASURE, COUNT, PROSE, CATEGORY, BRAND)
    )
