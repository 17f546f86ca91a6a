import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from features.categories import formats, taxonomy
from features.categories.taxonomy import parse_taxonomy, read_taxonomy, starter_text
from features.errors import FeatureError

PATHS = ["Café", "Café > Cups, Mugs", "Café > Cups, Mugs > Lids", "Toys"]
LAYOUTS = {
    "shopify": "# Format: {GID} : {Path}\n\n" + "".join(f"gid://shop/C/a-{n}   : {p}\n" for n, p in enumerate(PATHS)),
    "google with ids": "# Version: 1\n" + "".join(f"{n} - {path}\n" for n, path in enumerate(PATHS)),
    "google": "# Version: 1\n" + "\n".join(PATHS),
    "google sheet": '1,Café,,\n2,Café,"Cups, Mugs",\n3,Café,"Cups, Mugs",Lids\n4,Toys,,\n',
    "iab": "Unique ID\tParent ID\tName\tTier 1\n3\t2\tLids\tx\n1\t1\tCafé\tx\n2\t1\tCups, Mugs\tx\n4\t\tToys\tx\n",
    "titled csv": 'My export;;\n;;\nID;PARENT_ID;name\n007;;Café\n7;007;Cups, Mugs\n;;\n8;7;"Lids"\n9;;Toys\n',
    "parents by name": 'name,parent\nCafé,\n"Cups, Mugs",café\nLids,"Cups, Mugs"\nToys,Toys\n',
    "outline": "Café\n  Cups, Mugs\n    Lids | caps\nToys\n",
    "leaves only": "Café>Cups, Mugs  >  Lids\n\n  \nToys",
    "saved by a spreadsheet": '"Café > Cups, Mugs > Lids",,\n,,\nToys,,\n',
    "titled ids": "Our categories\n" + "".join(f"{n} - {path}\n" for n, path in enumerate(PATHS)),
}


def paths(text):
    return sorted(category.path for category in parse_taxonomy(text).categories)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-8", "\r")])
def test_every_layout_gives_the_same_categories(tmp_path, layout, encoding, newline):
    (tmp_path / "t").write_text(LAYOUTS[layout], encoding, newline=newline)
    assert paths(read_taxonomy(tmp_path / "t")) == PATHS


@pytest.mark.parametrize(
    "text",
    [
        "Sports > Ski > Goggles | mask, visor | Sports > Board\nSports > Board",
        'id,parent,name,keywords\n1,,Sports\n2,1,Ski\n3,1,Board\n4,2;3,Goggles,"mask, visor"',
        "id,parent,name,keywords\n1,,Sports\n2,1,Ski\n3,1,Board\n4,2,Goggles,mask\n4,3,Goggles,visor",
    ],
)
def test_several_parents_and_keywords(text):
    parsed = parse_taxonomy(text)
    goggles = parsed.find("goggles")
    assert [parent.name for parent in goggles.parents] == ["Ski", "Board"]
    assert goggles.keywords == ["mask", "visor"]
    assert list(goggles.lineage.values()) == [1, 2, 2, 3]
    assert parsed.follow(["sports", "BOARD", "Goggles"]) == (goggles.lineage, 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,parent,name\n1,3,A\n2,1,B\n3,2,C", "line 4: a cycle: A > B > C > A"),
        ("A | | B\n  B", "line 2: a cycle: A > B > A"),
        ("id,parent,name\n1,,A\n2,9,B", "line 3: the parent '9' is not in the file"),
        ("id,parent,name\n1,,A\n1,,B", "line 3: the id '1' already belongs to 'A' on line 2"),
        ("id,parent,name\n1,,A, B", "line 2: more cells than the header"),
        ('id,parent,name\n1,,"A\n2,1,B\n', "line 2: .*quote"),
        ("A > X\nB > X\nC | | X", "line 3: 2 categories are called 'X'"),
        ("A\nA >  > C", "line 2: a category has no name"),
        ("1 - A\n2 - A > B\nA > C", "line 3: expected an id and a path"),
        ("1,,A\n2,1,B", "line 2: expected an id and the levels"),
        ("Level 1,Level 2\nA,B\nA,C", "line 1: part levels by '>', not ','"),
        ("/A/B\n/A/C", "line 1: part levels by '>', not '/'"),
        ('{"verticals": []}', "line 1: JSON and XML are not read"),
        ("# nothing\n", "no categories found"),
        ("A\n" + "x" * 10_001, "line 2: longer than 10,000"),
        ("x" * 201, "line 1: a name is longer than 200"),
        (" > ".join("x" * 33), "line 1: 'x' is more than 32 levels deep"),
    ],
)
def test_a_bad_file_names_line_and_cause(tmp_path, text, message):
    (tmp_path / "bad.txt").write_text(text)
    with pytest.raises(FeatureError, match=f"bad.txt.*{message}"):
        read_taxonomy(tmp_path / "bad.txt")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(tmp_path, encoding):
    (tmp_path / "t").write_text(LAYOUTS["outline"], encoding)
    with pytest.raises(FeatureError, match="line 1: not utf-8 text"):
        read_taxonomy(tmp_path / "t")
    assert paths(read_taxonomy(tmp_path / "t", encoding)) == PATHS


def test_missing_and_oversized_files_are_refused(tmp_path, monkeypatch):
    with pytest.raises(FeatureError, match="No such file"):
        read_taxonomy(tmp_path / "t")
    (tmp_path / "t").write_text("A\nB\nC\n")
    monkeypatch.setattr(formats, "MAX_CATEGORIES", 2)
    with pytest.raises(FeatureError, match="line 3: more than 2 categories"):
        read_taxonomy(tmp_path / "t")
    monkeypatch.setattr(taxonomy, "MAX_BYTES", 5)
    with pytest.raises(FeatureError, match="at most"):
        read_taxonomy(tmp_path / "t")


PIECES = [*'AB12>|,;"#\t \n\r\0\x0c\xa0', " - ", "gid://a : ", "id,parent,name\n", "name;keywords\n"]


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_any_text_parses_or_is_refused_clearly(text):
    try:
        categories = parse_taxonomy(text).categories
    except FeatureError as error:
        assert str(error).startswith("the taxonomy")
    else:
        assert all(category.name and category.lineage[category.node] == 1 for category in categories)


def test_the_starter_is_broad_and_says_who_wrote_it():
    starter = parse_taxonomy(starter_text())
    assert "Model-written" in starter_text().splitlines()[0]
    assert len(starter.categories) > 300
    assert {"Travel", "Finance", "Jobs"} <= {category.name for category in starter.categories if not category.parents}
