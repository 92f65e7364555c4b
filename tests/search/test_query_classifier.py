from support.judged_shop import create_shop_index

QUERIES_BY_KIND = {
    "identifier": [
        "TF-410",
        "nc700",
        "sku 48291",
        "S24 case",
        "ＧＸ－７７０",
        "acme 55UR7800",
        "小米AX3000路由器",
    ],
    "brand": ["acme", "ACME drill", "drill black decker", "Black & Decker", "听澜耳机"],
    "keywords": ["desk lamp", "tent for 4 people", "12v battery", "2x10 board", "calendar 2024", "扫地机器人", "?!"],
    "conversational": [
        "my back hurts",
        "stay warm at night when camping",
        "how to clean acme",
        "坐久了腰疼怎么办",
    ],
}
ALPHAS = {"identifier": 0.1, "brand": 0.2, "conversational": 0.9}


def get_alpha(engine, text, **options):
    return engine.search("shop", text, vector=[1, 0, 0, 0, 0, 0], **options).alpha


def test_profile_sets_alpha_by_query_kind(engine):
    create_shop_index(engine, 6)
    engine.save_profile("shop", "kinds", {"hybrid": {"alpha": 0.4}, "alpha_by_kind": ALPHAS}, default=True)
    for kind, texts in QUERIES_BY_KIND.items():
        assert {text: get_alpha(engine, text) for text in texts} == dict.fromkeys(texts, ALPHAS.get(kind, 0.4))
    assert get_alpha(engine, "TF-410", alpha=0) == 0
    assert get_alpha(engine, "TF-410", ranking_profile="") == 0.5

    engine.delete("shop", ["d0", "d3"])
    assert get_alpha(engine, "acme") == 0.4
