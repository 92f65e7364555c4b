from support.logged_shop import create_shop


def get_suggestions(engine, text, **options):
    return [(suggestion.text, suggestion.source) for suggestion in engine.suggest_queries("shop", text, **options)]


def search_as_clients(engine, text, client_count, **options):
    for index in range(client_count):
        engine.search("shop", text, client_id=f"client {index}", **options)


def test_the_catalogue_completes_words_and_phrases_with_no_log(engine):
    create_shop(engine)
    engine.upsert("shop", [{"_id": "a", "title": "静音电风扇 家用"}, {"_id": "b", "title": "Kettle for tea"}])
    assert get_suggestions(engine, "De") == [(text, "catalogue") for text in ("desk", "desk fan", "desk lamp")]
    assert get_suggestions(engine, "de", size=1) == [("desk", "catalogue")]
    assert get_suggestions(engine, "desk l") == [("desk lamp", "catalogue")]
    assert get_suggestions(engine, "fan qu") == [("fan quiet", "catalogue")]
    assert get_suggestions(engine, "kett") == [("kettle", "catalogue"), ("kettle for tea", "catalogue")]
    assert get_suggestions(engine, "静")[0][0].startswith("静音")
    assert get_suggestions(engine, "zzz") == get_suggestions(engine, "") == []
    assert "desk fan" not in dict(get_suggestions(engine, "de", filter={"term": {"category": "Home"}}))


def test_a_cached_query_is_dropped_when_a_client_is_forgotten(shop, monkeypatch):
    monkeypatch.setattr("alphafuse.query_log.popular_queries._MIN_CACHED_CPU_SECONDS", 0)
    search_as_clients(shop, "fan for a garage", 5)
    assert get_suggestions(shop, "fan for") == get_suggestions(shop, "fan for") == [("fan for a garage", "log")]
    shop.forget_client("shop", "client 0")
    assert get_suggestions(shop, "fan for") == []


def test_a_logged_query_needs_five_clients_and_hits(shop):
    for _ in range(10):
        search_as_clients(shop, "fan for a nursery", 4)
        shop.search("shop", "fan for a nursery")
    search_as_clients(shop, "Fan  for a garage", 5)
    search_as_clients(shop, "fan for a desk", 6)
    search_as_clients(shop, "fan for a des", 9, prefix=True)
    search_as_clients(shop, "fazzzqqq", 9)
    assert get_suggestions(shop, "fa", size=3) == [
        ("fan for a desk", "log"),
        ("fan for a garage", "log"),
        ("fan", "catalogue"),
    ]
    assert [text for text, _ in get_suggestions(shop, "")] == ["fan for a desk", "fan for a garage"]
    shop.forget_client("shop", "client 0")
    assert get_suggestions(shop, "fan for") == [("fan for a desk", "log")]
    shop.delete("shop", ["p0", "p1", "p2", "p3", "p4"])
    assert get_suggestions(shop, "fa") == []
