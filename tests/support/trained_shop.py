"""Judgments for the random shop that a ranker can learn, and the default ranking cannot."""

from support.judged_shop import generate_queries


def judge_by_sales(engine, count, seed=0):
    """Of each query's top 20, the products that sell most are relevant."""

    def compute_grades(query):
        hits = engine.search("shop", query["text"], vector=query["vector"], size=20).hits
        return {hit.id: int(hit.source["sales"] == 81) for hit in hits}

    queries = {query["text"]: query for query in generate_queries(count, seed)}
    return [query | {"grades": compute_grades(query)} for query in queries.values()]
