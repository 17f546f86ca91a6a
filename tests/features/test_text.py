import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from features import word_table
from features.text import Tokenizer, term_id

TOKENIZER = Tokenizer()


def terms(tokenizer, texts):
    tokens, bounds = tokenizer.tokenize(texts)
    return [tokens["term"][bounds[at] : bounds[at + 1]].tolist() for at in range(len(texts))]


def plain_terms(texts):
    return [[term_id(word) for chunk in text.split(" ") for word in TOKENIZER.words(chunk)] for text in texts]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.lists(st.text(st.sampled_from("ab1 \t\n\0-é滑雪ÿ\xa0") | st.characters(codec="utf-8"), max_size=30), max_size=5)
)
def test_the_table_gives_what_the_rules_do(texts):
    assert terms(TOKENIZER, texts) == plain_terms(texts)


def test_the_table_grows_and_is_emptied_without_changing_a_token(monkeypatch):
    monkeypatch.setattr(word_table, "MAX_WORDS", 20_000)
    tokenizer, texts = Tokenizer(), [f"ski {number} {number:020}" for number in range(15_000)]
    assert terms(tokenizer, texts) == plain_terms(texts)
    assert terms(tokenizer, texts[:9]) == plain_terms(texts[:9])


@pytest.mark.parametrize("text", ["滑雪镜", "スキーゴーグル", "แว่นตาสกี", "스키 고글", "лыжи", "نظارات", "स्की", "雪"])
def test_no_script_gives_no_tokens(text):
    assert TOKENIZER.words(text)


def test_stemming_follows_the_language():
    assert Tokenizer("german").words("Häuser") == Tokenizer("german").words("Haus")
    assert Tokenizer("none").words("Goggles") == ["goggles"]
