import numpy as np
import pytest

from stream.errors import SwingError
from stream.judgments import Scale, read_judgments
from stream.settings.inputs import InputSettings

HEADER = "query,title,grade\n"


@pytest.fixture
def read(tmp_path):
    def read(text, *arguments, **options):
        path = tmp_path / "j.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_judgments(path, *arguments, **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "007,Café table,2.5\nsaw,Saw,1\n",
        "\ufeffQuery;TITLE;Grade\r\n007;Café table;2,5\r\n;;\r\nsaw ;Saw;1\r\n",
        "Judgments, May\n\ngrade\tid\ttitle\tquery\n2.5\t1\tCafé\xa0table\t007\n1\t2\tSaw\tsaw",
    ],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(read, text):
    found = read(text)
    assert (found.queries, found.titles, found.grades.tolist()) == (["007", "saw"], ["Café table", "Saw"], [2.5, 1])


def test_the_encoding_is_an_option_and_a_wrong_one_says_so(read):
    latin = (HEADER + "cafe,Café,2\n").encode("latin-1")
    assert read(latin, settings=InputSettings(encoding="latin-1")).titles == ["Café"]
    with pytest.raises(SwingError, match="encoding"):
        read(latin)


def test_a_grade_column_called_score_is_not_also_the_rankers_score(read):
    found = read("term,title,score\nsaw,Saw,3\n", {"query": "term", "grade": "Score"})
    assert found.grades.tolist() == [3]
    assert np.isnan(found.scores).all()
    with pytest.raises(SwingError, match="both the grade and the ranker's score"):
        read("query,title,score\nsaw,Saw,3\n", {"grade": "score", "score": "score"})


@pytest.mark.parametrize(
    ("names", "scale", "grades"),
    [
        (["bad", "PERFECT", "Unsure", "Good"], Scale(), [0, 10, 5]),
        (["Bad Link", "Subset", "Same"], Scale(numbers={"subset": 2.5}), [0, 2.5, 3]),
        (["Exact", "Partial"], Scale(), [2, 1]),
        (["Exact", "Substitute"], Scale(), [3, 2]),
        (["top", "flop", "3"], Scale(True, {"top": 1, "flop": 5}), [-1, -5, -3]),
    ],
)
def test_named_judgments_get_rising_grades(read, names, scale, grades):
    found = read(HEADER + "".join(f"saw,Saw,{name}\n" for name in names), scale=scale)
    assert (found.grades.tolist(), found.unsure) == (grades, names.count("Unsure"))


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ("", {}, "holds no judgments"),
        ("saw,Saw,1\nsaw,Axe,\n", {}, "j.csv:3: grade is blank"),
        ("saw,Saw,1\nTotal,,1\n", {}, "j.csv:3: title is blank"),
        ("saw,Saw,meh\n", {}, "j.csv:2: .*--grade 'meh=NUMBER'"),
        ("saw,Saw,nan\n", {}, "j.csv:2: grade: should be a number"),
        ("saw,Saw,1e300\n", {}, "j.csv:2: grade: should be a number"),
        ("saw,Saw,Bad\n", {"scale": Scale(lower_is_better=True)}, "--grade 'Bad=NUMBER'"),
        (f"saw,{'x' * 30_000},1\n", {}, "j.csv:2: title is longer than"),
        ("saw,Saw,1\n", {"columns": {"titel": "title"}}, "Did you mean 'title'"),
        ("saw,Saw,1\n", {"columns": {"bid": "cpc"}}, "no column 'cpc'"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_names_its_place_and_cause(read, rows, options, message):
    with pytest.raises(SwingError, match=message):
        read(HEADER + rows, **options)
