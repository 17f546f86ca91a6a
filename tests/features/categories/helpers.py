import numpy as np

from features.categories.classifier import Classifier
from features.categories.learned import empty_learned, learn
from features.categories.topics import category_match
from features.text import Tokenizer


class Desk:
    """A classifier and what it has learned, driven by plain texts. A dict in place of a text gives categories."""

    def __init__(self, taxonomy=None, language="english", embedder=None):
        self.tokenizer = Tokenizer(language)
        self.embedder = embedder
        self.classifier = Classifier(taxonomy, self.tokenizer, embedder)
        self.learned = empty_learned()

    def queries(self, *queries):
        texts, given = _split(queries)
        tokens = self.tokenizer.tokenize(texts)
        return self.classifier.classify_queries(tokens, given, self.learned, self._vectors(texts))

    def ads(self, *ads, bid_phrase="", description=""):
        titles, given = _split(ads)
        tokens = self.tokenizer.tokenize(text for title in titles for text in (title, bid_phrase, description))
        return self.classifier.classify_ads(tokens, given, self._vectors(titles), titles)

    def cms(self, query, ad):
        return category_match(self.queries(query)[0], self.ads(ad)[0])

    def names(self, query):
        return self.classifier.names(self.queries(query)[0])

    def top(self, query):
        return next(iter(self.names(query)), None)

    def learn(self, catalogue):
        """`catalogue` maps titles to paths."""
        tokens = self.tokenizer.tokenize(catalogue)
        topics = self.ads(*[{path: 1.0} if path else title for title, path in catalogue.items()])
        learn(self.learned, np.ascontiguousarray(tokens.tokens["term"]), tokens.bounds, topics)

    def _vectors(self, texts):
        return self.embedder.embed(texts) if self.embedder else None


def _split(items):
    texts = [item if isinstance(item, str) else "" for item in items]
    return texts, [None if isinstance(item, str) else item for item in items]
