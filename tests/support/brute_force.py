"""Reference implementation of docs/ranking.md: scores every document, with no index and no pruning."""

import re
from collections import Counter, defaultdict

import numpy as np

from alphafuse.analysis import ANALYZERS
from alphafuse.analysis.english_words import load_english_words

from . import reference_signals

K1, B = 1.2, 0.75


def quantize_length(length):
    dropped_bits = max((length - 24).bit_length() - 4, 0)
    return length if length < 24 else 24 + ((length - 24) >> dropped_bits << dropped_bits)


class BruteForceRanker:
    """`texts` has each document's values for each field, and `vectors` a row of zeros where there is no vector.

    The signals read the field `title`, and the fields named in `categories`.
    """

    def __init__(self, texts, boosts, vectors, analyzer="product", categories=()):
        self.titles = [" ".join(values) for values in texts["title"]]
        self.categories = [
            [value for field in categories for value in texts[field][doc]] for doc in range(len(vectors))
        ]
        self.analyzer = ANALYZERS[analyzer]
        self._accessory_scores, self._title_signals = {}, defaultdict(dict)
        self.has_vector = vectors.any(axis=1)
        self.vectors = vectors / np.where(self.has_vector, np.linalg.norm(vectors, axis=1), 1)[:, None]
        self.frequencies = defaultdict(Counter)  # term -> document -> its weighted frequency over the fields
        has_tokens = np.zeros(len(vectors), bool)
        for field, boost in boosts.items():
            terms = [
                [token.text for value in values for token in self.analyzer.tokenize_stemmed(value)]
                for values in texts[field]
            ]
            lengths = np.array([len(doc_terms) for doc_terms in terms])
            has_tokens |= lengths > 0
            average_length = lengths.sum() / max(np.count_nonzero(lengths), 1)
            for doc, doc_terms in enumerate(terms):
                for term, count in Counter(doc_terms).items():
                    self.frequencies[term][doc] += (
                        boost * count / (1 - B + B * quantize_length(len(doc_terms)) / average_length)
                    )
        self.doc_count = np.count_nonzero(has_tokens)

    def compute_bm25(self, text):
        scores = np.zeros(len(self.vectors))
        tokens, stop_words, _ = self.analyzer.tokenize_query(text)
        joined_terms = self.analyzer.find_joined_terms(text)
        for token in tokens:
            scores += self.score_term(token.text, joined_terms.get(token.text, ()))
        is_match = scores > 0
        for token in stop_words:
            scores += is_match * self.score_term(token.text, joined_terms.get(token.text, ()))
        return scores

    def score_term(self, term, joined_terms):
        """`joined_terms` add to the frequency of `term`, and not to its document frequency."""
        scores, postings = np.zeros(len(self.vectors)), self.frequencies.get(term, Counter())
        idf = self.compute_idf(term)
        postings = sum((self.frequencies.get(joined, Counter()) for joined in joined_terms), postings)
        frequencies = np.array(list(postings.values()))
        scores[list(postings)] = idf * frequencies * (K1 + 1) / (frequencies + K1)
        return scores

    def compute_idf(self, term):
        doc_freq = len(self.frequencies.get(term, ()))
        return np.log(1 + (self.doc_count - doc_freq + 0.5) / (doc_freq + 0.5))

    def compute_signals(self, text, docs, weights):
        """Return the factor of each of `docs`, and each document's accessory score."""
        analyzer, word_count = self.analyzer, len(text.split())
        words = [token.text for token in reference_signals.get_plain_tokens(analyzer, text)]
        idfs = [self.compute_idf(analyzer.stem(word)) for word in words]
        factors, accessory_scores = np.ones(len(self.titles)), np.zeros(len(self.titles))
        strength, signals = reference_signals.compute_title_strength(text), self._title_signals[text]
        for doc in docs:
            if (title := self.titles[doc]) not in signals:
                signals[title] = reference_signals.compute_title_signals(analyzer, words, idfs, title)
            factors[doc] = np.exp(strength * sum(weights[name] * value for name, value in signals[title].items()))
        if word_count <= 2 and not set(words) & (
            analyzer.stop_words | reference_signals.FOR_WORDS | reference_signals.WITH_WORDS
        ):
            accessory_scores = self._compute_accessory_scores(tuple(words), word_count)
        return factors, accessory_scores

    def _compute_accessory_scores(self, words, word_count):
        if (words, word_count) not in self._accessory_scores:
            docs = sorted(set.intersection(*(set(self.frequencies[self.analyzer.stem(word)]) for word in words)))
            role_pairs = [
                (
                    reference_signals.find_role(self.analyzer, words, self.titles[doc]),
                    reference_signals.find_category_role(self.analyzer, words, self.categories[doc]),
                )
                for doc in docs
            ]
            scores = self._accessory_scores[words, word_count] = np.zeros(len(self.titles))
            scores[docs] = reference_signals.compute_accessory_scores(role_pairs, word_count)
        return self._accessory_scores[words, word_count]

    def compute_cosines(self, vector):
        return (self.vectors @ (vector / np.linalg.norm(vector)).astype(self.vectors.dtype)).astype(np.float64)

    def compute_coverages(self, text):
        matched, total, joined_terms = np.zeros(len(self.vectors)), 0, self.analyzer.find_joined_terms(text)
        for token in self.analyzer.tokenize_query(text).tokens:
            idf = self.compute_idf(token.text)
            matched += idf * (self.score_term(token.text, joined_terms.get(token.text, ())) > 0)
            total += idf
        return matched / total

    def apply_floor(self, text, vector, probes, allowed, **settings):
        """Return which documents pass the relevance floor. `probes` has the vectors of the random strings."""
        min_relevance, coverages = settings.get("min_relevance", 0.2), self.compute_coverages(text)
        bm25 = self.compute_bm25(text)
        lexical_top = select_top_docs(bm25, allowed & (bm25 > 0), settings.get("depth", 100))
        best_coverage = coverages[lexical_top].max(initial=0)
        is_code = all(word.isalnum() and re.search(r"\d", word) and re.search("[a-z]", word) for word in text.split())
        is_paraphrase = is_too_distant = np.zeros(len(coverages), bool)
        if not min_relevance:
            return np.ones(len(coverages), bool)
        if settings.get("alpha") == 0:
            evidences, paraphrase_evidences, best_evidence = coverages, coverages, best_coverage
            base, randomness = (1, 1) if is_code else (best_coverage, 0)
        else:
            probe_cosines = probes @ self.vectors[self.has_vector].T
            baseline, nearest = probe_cosines.mean(), probe_cosines.max(axis=1)
            ceiling = nearest.mean() + 2.5 * nearest.std()
            margins = self.compute_cosines(vector) - baseline
            best_margin = margins[allowed & self.has_vector].max()
            similarities = np.clip(margins / max(2 * (ceiling - baseline), best_margin), 0, 1)
            best_similarity = similarities[allowed & self.has_vector].max()
            evidences = np.where(self.has_vector, (coverages + similarities) / 2, coverages)
            best_evidence = (best_coverage + best_similarity) / 2
            paraphrase_ratios = np.clip(0.68 ** ((1 - coverages) * len(text.split())), 0.3, 0.6)
            is_paraphrase = self.has_vector & (margins >= paraphrase_ratios * best_margin)
            paraphrase_evidences = (coverages + margins / (2 * (ceiling - baseline))) / 2
            if full_count := np.count_nonzero(coverages[lexical_top] > 0.999):
                min_margin = np.interp(full_count, [10, 40], [0.3, 0.75]) * best_margin
                is_too_distant = self.has_vector & (coverages < 0.999) & (margins < min_margin)
            affinity = ((probes @ vector).mean() - baseline) / ((probes @ probes.T).mean() - baseline)
            base, randomness = 1, np.clip((affinity - 0.45) / 0.3, 0, 1)
        is_english = set(text.split()) <= load_english_words()
        penalty_share = 0 if is_english else np.clip(2 * (1 - best_coverage / (1 if is_code else 0.35)), 0, 1)
        absolute = min_relevance * (base + 1.7 * randomness * penalty_share)
        relative = min(3 * min_relevance * best_evidence**3, 0.499)
        has_evidence = (evidences >= max(absolute, relative)) | (is_paraphrase & (paraphrase_evidences >= absolute))
        return has_evidence & ~is_too_distant

    def add_feedback(self, cosines, hits, hit_scores, settings):
        """Return the dense scores. `hits` are the top documents by BM25, and `hit_scores` include their signals."""
        weights = hit_scores[:20] ** 4 / (hit_scores[:20] ** 4).sum()
        weights *= self.compute_coverages(settings["text"])[hits[:20]]
        mean_cosines = self.vectors @ (weights @ self.vectors[hits[:20]]).astype(self.vectors.dtype)
        return (1 - settings["feedback"]) * cosines + settings["feedback"] * mean_cosines

    def compute_fused_scores(self, bm25, cosines, allowed=None, **settings):
        """Return each document's fused score, or NaN if it does not match.

        The signals need the key `text`. So does `feedback`, which is 0 by default, as for a request's own vector.
        """
        alpha, depth = settings.get("alpha", 0.5), settings.get("depth", 100)
        allowed = np.ones(len(bm25), bool) if allowed is None else allowed
        lexical_match = allowed & (bm25 > 0) & (alpha < 1)
        dense_match = allowed & self.has_vector & (alpha > 0)
        lexical_top, dense_top = (
            select_top_docs(bm25, lexical_match, depth),
            select_top_docs(cosines, dense_match, depth),
        )

        matches = lexical_match & (bm25 >= settings.get("min_lexical", 0.5) * bm25[lexical_top].max(initial=0))
        matches[lexical_top] = True
        matches[dense_top[cosines[dense_top] >= settings.get("min_similarity", -np.inf)]] = True

        boosted = top_scores = bm25
        lexical_hits, demotions = lexical_top, np.zeros(len(bm25))
        if "text" in settings and settings.get("signals", True) and len(lexical_top):
            weights = reference_signals.DEFAULT_WEIGHTS | settings.get("signal_weights", {})
            factors, accessory_scores = self.compute_signals(settings["text"], np.flatnonzero(matches), weights)
            boosted, demotions = bm25 * factors, weights["accessory"] * accessory_scores
            top_scores = boosted * (1 - min(weights["accessory"], 0.4) * accessory_scores)
            lexical_top = select_top_docs(top_scores, np.isin(np.arange(len(bm25)), lexical_top), depth)

        if settings.get("feedback") and len(lexical_hits) and len(dense_top) and not demotions.any():
            cosines = self.add_feedback(cosines, lexical_hits, boosted[lexical_hits], settings)
            is_hit = dense_match & np.isin(np.arange(len(bm25)), [*lexical_hits, *dense_top])
            dense_top = select_top_docs(cosines, is_hit, depth)
            mean_cosine = cosines[self.has_vector].mean()
            cosines = np.where(is_hit, cosines, np.minimum(cosines, cosines[dense_top].min()))
        else:
            mean_cosine = cosines[self.has_vector].mean()

        if settings.get("method") == "rrf":
            lexical, dense = np.zeros((2, len(bm25)))
            lexical[lexical_top], dense[dense_top] = (
                61 / (61 + np.arange(len(ranked_docs))) for ranked_docs in (lexical_top, dense_top)
            )
        else:
            normalization = settings.get("normalization", "mean_max")
            min_cosine = -1
            if normalization == "mean_max" and len(dense_top):
                min_cosine = min(mean_cosine, cosines[dense_top].min() - 0.01)
            lexical = normalize_scores(boosted, top_scores[lexical_top], normalization, 0) * lexical_match
            dense = normalize_scores(cosines, cosines[dense_top], normalization, min_cosine) * dense_match
        return np.where(
            matches, ((1 - alpha) * lexical * (1 - demotions) + alpha * dense) ** settings.get("exponent", 1), np.nan
        )


def select_top_docs(scores, candidates, count):
    docs = np.flatnonzero(candidates)
    if len(docs) > count:
        docs = docs[scores[docs] >= np.partition(scores[docs], -count)[-count]]
    return docs[np.argsort(-scores[docs], kind="stable")[:count]]


def normalize_scores(scores, top_scores, normalization, lower_bound):
    if not len(top_scores):
        return np.zeros(len(scores))
    if normalization in ("mean_max", "tmm"):
        return np.clip((scores - lower_bound) / (top_scores.max() - lower_bound), 0, 1)
    if top_scores.max() == top_scores.min():
        return (scores >= top_scores.max()) * 1.0
    if normalization == "min_max":
        return np.clip((scores - top_scores.min()) / (top_scores.max() - top_scores.min()), 0, 1)
    return np.clip(((scores - top_scores.mean()) / top_scores.std() + 3) / 6, 0, 1)


def apply_function_score(scores, functions, score_mode="multiply", boost_mode="multiply"):
    """Each item of `functions` is (values, weight, mask of the documents that it applies to)."""
    weighted = np.array(
        [np.where(applies, values * weight, np.nan) + 0 * scores for values, weight, applies in functions]
    )
    weights = np.array([np.where(applies, weight, 0.0) + 0 * scores for _, weight, applies in functions])
    applies = ~np.isnan(weighted)
    combined = {
        "multiply": lambda: np.nanprod(weighted, axis=0),
        "sum": lambda: np.nansum(weighted, axis=0),
        "avg": lambda: np.nansum(weighted, axis=0) / np.maximum(weights.sum(axis=0), 1e-300),
        "first": lambda: weighted[applies.argmax(axis=0), np.arange(len(scores))],
        "max": lambda: np.fmax.reduce(weighted),
        "min": lambda: np.fmin.reduce(weighted),
    }[score_mode]()
    factors = np.where(applies.any(axis=0), combined, 1.0)
    return {
        "multiply": scores * factors,
        "replace": 0 * scores + factors,
        "sum": scores + factors,
        "avg": (scores + factors) / 2,
        "max": np.maximum(scores, factors),
        "min": np.minimum(scores, factors),
    }[boost_mode]
