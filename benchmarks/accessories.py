"""Precision@5 on `amazon-in-2023` for bare product names, and for queries that ask for an accessory.

The criteria are model-labelled. They tell a product from its accessories mostly by price, which no signal reads.
"""

import re
from statistics import fmean
from typing import Any, NamedTuple

from judged_datasets import create_dataset_parser, index_dataset

from alphafuse import Engine

INDEX_NAME = "amazon"
CUTOFF = 5


class Criterion(NamedTuple):
    """A relevant hit has no price below `min_price` rupees, and its title matches `pattern` but not `excluded`."""

    pattern: str
    min_price: float = 0
    excluded: str | None = None

    def is_relevant(self, source: dict[str, Any]) -> bool:
        title, price = source["title"].lower(), source.get("price") or source.get("list_price")
        is_excluded = self.excluded is not None and re.search(self.excluded, title)
        is_too_cheap = price is not None and price < self.min_price
        return not is_too_cheap and not is_excluded and re.search(self.pattern, title) is not None


PRODUCTS = {
    "tv": Criterion(r"\btv\b|television", 6000, r"stick|wall mount|bracket|tv (stand|unit|cabinet|box)|sound ?bar"),
    "iphone": Criterion("iphone", 20000),
    "tablet": Criterion(r"tablet|\btab\b|ipad", 4000),
    "monitor": Criterion("monitor", 4000, r"monitor (arm|stand|mount)|speaker|headphone|earphone"),
    "keyboard": Criterion("keyboard", 250, r"cover|skin|cleaner|cleaning|stand\b|\bpad\b|\bbag\b|sticker|adapt"),
    "mouse": Criterion("mouse", 150, r"mouse ?pad|\bmat\b|mickey|minnie|trap"),
    "headphones": Criterion("head(phone|set)", 300, r"\bstand\b|\bcase\b|cushion|ear ?pads|splitter|adapter"),
    "speaker": Criterion("speaker", 300, r"speaker (wire|cable|stand|mount|grill)|bracket"),
    "smartwatch": Criterion("smart ?watch", 800, r"charger|protector|replacement"),
    "projector": Criterion("projector", 3000, r"projector (screen|stand|mount|lamp|ceiling)"),
    "microphone": Criterion(r"microphone|\bmic\b", 250, r"(microphone|mic) (stand|holder|cable|clip|cover)|filter"),
    "router": Criterion("router", 800, r"\bups\b|stand\b|holder|shelf|\bbits?\b"),
    "soundbar": Criterion("sound ?bar", 800, r"bracket|compatible (for|with) .*sound ?bar"),
    "drone": Criterion("drone", 1500, r"propeller|battery for|\bbag\b|\bcase\b|filter"),
    "washing machine": Criterion("washing machine|washer", 4000),
    "air conditioner": Criterion(r"air condition|\bac\b", 15000),
    "microwave": Criterion("microwave", 4000),
    "vacuum cleaner": Criterion("vacuum", 700, r"dust bags|filter for|replacement|hose for"),
    "water purifier": Criterion("purifier", 1500, r"service kit|filter kit|membrane for|cover"),
    "mixer grinder": Criterion("mixer|grinder", 1000, r"jar for"),
    "gas stove": Criterion("stove|cooktop", 900),
    "pressure cooker": Criterion("cooker", 500, "gasket"),
    "ceiling fan": Criterion(r"\bfan\b", 1000),
    "sofa": Criterion("sofa", 4000),
    "bed": Criterion(r"\bbed\b", 4000, "mattress for|bed mattress"),
    "pillow": Criterion("pillow", 150, r"pillow ?(cover|case|protector)"),
    "bicycle": Criterion("cycle|bike", 2500),
    "helmet": Criterion("helmet", 500, r"helmet (lock|mount|chin|strap|headset|bluetooth|cleaner)"),
    "suitcase": Criterion("suitcase|luggage|trolley", 1200, "cover"),
    "watch": Criterion("watch", 200, r"watch (strap|band|box|case|charger|organi)|protector"),
}
ACCESSORIES = {
    "laptop bag": Criterion(r"(?=.*laptop).*(bag|backpack|sleeve|briefcase)"),
    "laptop stand": Criterion(r"(?=.*laptop).*(stand|riser)"),
    "tv wall mount": Criterion(r"mount|bracket|wall stand"),
    "tv remote": Criterion("remote"),
    "iphone case": Criterion(r"(?=.*iphone).*(case|cover)"),
    "iphone charger": Criterion(r"charg|adapter"),
    "camera bag": Criterion(r"(?=.*(camera|dslr)).*(bag|backpack|case)"),
    "guitar strings": Criterion(r"strings|string set"),
    "mouse pad": Criterion(r"pad|\bmat\b"),
    "watch strap": Criterion(r"strap|band"),
    "washing machine cover": Criterion(r"(?=.*washing).*cover"),
    "fridge stand": Criterion(r"stand|trolley"),
    "sofa cover": Criterion(r"(?=.*sofa).*cover"),
    "case for airpods": Criterion(r"(?=.*pods).*(case|cover)"),
    "stabilizer for ac": Criterion("stabili[sz]er"),
}


def compute_precision(engine: Engine, text: str, criterion: Criterion, **settings: Any) -> float:
    hits = engine.search(INDEX_NAME, text, size=CUTOFF, **settings).hits
    return sum(criterion.is_relevant(hit.source) for hit in hits) / CUTOFF


def main() -> None:
    arguments = create_dataset_parser(__doc__).parse_args()
    index_dataset(arguments.data / "amazon-in-2023", arguments.indexes, INDEX_NAME)
    print("| Queries | Count | Without signals or feedback | Default | Below 0.6 by default |\n|---|--:|--:|--:|---|")
    with Engine(arguments.indexes, read_only=True) as engine:
        for label, criteria in (("Product names", PRODUCTS), ("Accessories", ACCESSORIES)):
            baseline = fmean(compute_precision(engine, *item, signals=False, feedback=0) for item in criteria.items())
            precisions = {text: compute_precision(engine, text, criterion) for text, criterion in criteria.items()}
            failures = ", ".join(text for text, precision in precisions.items() if precision < 0.6)
            print(f"| {label} | {len(criteria)} | {baseline:.3f} | {fmean(precisions.values()):.3f} | {failures} |")


if __name__ == "__main__":
    main()
