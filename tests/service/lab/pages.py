"""The test catalogue, and actions on the lab page."""

SCRIPT = "<script>window.hacked = 1</script> fan <> &amp;"
IMAGE = "<img src=x onerror=window.hacked=1>"
PRODUCTS = {
    "desk": ("Quiet desk fan", "Breeze", 20),
    "floor": ("Loud floor fan", "Gale", 45),
    "scarf": ("Football fan scarf, quiet colours", "Terrace", 15),
    "circulator": ("Silent air circulator", "Breeze", 60),
    "cooler": ("Noiseless room cooler", "Gale", 120),
    "hose": ("Garden hose", "Gale", 12),
    "headphones": ("Wireless headphones", "Terrace", 80),
    "-chinese": ("卧室静音风扇", "Breeze", 30),
    '"><b>': (SCRIPT, IMAGE, 5),
}


def wait_for_results(page):
    page.wait_for_selector("#results[aria-busy=false]")


def fill_and_wait(page, selector, value):
    page.fill(selector, value)
    wait_for_results(page)


def get_hit_ids(page, column):
    return page.locator(f"#{column} .hit").evaluate_all("cards => cards.map(card => card.dataset.id)")


def locate_hit(page, id, column="final"):
    return page.locator(f"#{column} .hit[data-id={id}]")


def search_ids(http, **hybrid):
    response = http("POST", "/shop/_search", {"query": {"hybrid": {"text": "quiet fan", **hybrid}}, "log": False})
    return [search_hit["_id"] for search_hit in response.json["hits"]["hits"]]


def upload_grades(page, content, name="mine.csv"):
    buffer = content.encode() if isinstance(content, str) else content
    with page.expect_response("**/_lab/sheet"):
        page.set_input_files("#grades-file", {"name": name, "mimeType": "application/octet-stream", "buffer": buffer})


def select_and_wait(page, selector, value):
    page.select_option(selector, value)
    wait_for_results(page)


def open_link(page, fragment):
    """On an open page, this changes only the URL's fragment, as pasting a link does."""
    page.goto(f"/_lab#{fragment}")


def has_horizontal_overflow(page):
    return page.evaluate("document.documentElement.scrollWidth > document.documentElement.clientWidth")
