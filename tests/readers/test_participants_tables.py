import numpy as np
import pandas as pd
import pytest
from simulate import people

from glen_bids import InputError
from glen_bids.inference.design.model import build_design
from glen_bids.options.inference import ModelOptions
from glen_bids.readers.participants import add_sessions, join_people, read_participants

TABLE = people(12)
CLEAN = TABLE.to_csv(index=False)


def design(path):
    rows = join_people(TABLE[["participant_id"]], read_participants(path), path).rows
    return build_design(rows, ModelOptions(model="group + age + sex")).columns.to_numpy()


EXPECTED = build_design(TABLE, ModelOptions(model="group + age + sex")).columns.to_numpy()
FORMS = {
    "tabs": TABLE.to_csv(index=False, sep="\t"),
    "spaces": TABLE.to_string(index=False),
    "decimal commas": TABLE.to_csv(index=False, sep=";", decimal=","),
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "title": "Study of 2021, final\n\n" + CLEAN,
    "empty rows": CLEAN.replace("sub-05", ",,,,\n\nsub-05") + ",,,,\n",
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "padding": CLEAN.replace(",", " , "),
    "upper case": CLEAN.upper(),
    "mixed case": CLEAN.replace("control", "Control ", 2),
    "typography": CLEAN.replace("41.3", "\uff141.3").replace("control", "control.\xa0", 1),
    "lost zeros": CLEAN.replace("sub-0", "")
    .replace("sub-", "")
    .replace("participant_id", "Subject ID"),
    "another order": TABLE[::-1].to_csv(),
    "more people": CLEAN + "sub-99,other,n/a,M,west\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_the_clean_tables_result(tmp_path, form):
    (tmp_path / "p.csv").write_bytes(FORMS[form].encode())
    assert design(tmp_path / "p.csv") == pytest.approx(EXPECTED)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,100.5", "980"], ["1100.5", "980"]),
        (["1.100,5", "2 300,25"], ["1100.5", "2300.25"]),
        (["1,100,000", "1,250"], ["1100000", "1250"]),
        (["0,125", "1,250"], ["0.125", "1.250"]),
        (["1,100", "980"], ["1,100", "980"]),
    ],
)
def test_thousands_are_read_only_where_they_cannot_be_decimals(tmp_path, cells, expected):
    pd.DataFrame({"id": ["a", "b"], "volume": cells}).to_csv(tmp_path / "p.csv", index=False)
    assert read_participants(tmp_path / "p.csv")["volume"].tolist() == expected


def test_a_workbook(tmp_path):
    TABLE.to_excel(tmp_path / "p.xlsx", index=False, startrow=2)
    assert design(tmp_path / "p.xlsx") == pytest.approx(EXPECTED)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("41.3", "unknown"), r"'unknown' \(row sub-01\) of the column 'age'"),
        (
            CLEAN.replace("control", "contorl", 1),
            r"one person has the group 'contorl' \(row sub-01",
        ),
        (CLEAN.replace("41.3", "41,3"), "Row 2 of .* has 6 cells"),
        (CLEAN.replace("sub-02", "sub-01"), "Rows 2, 3 of .* are all for sub-01"),
        (CLEAN.replace("sub-02", "sub-77"), "no row for sub-02"),
        (CLEAN.replace("site", "age"), "two columns named age"),
        (CLEAN.replace("participant_id", "who"), "no participant_id column"),
        ("", "needs a header row"),
        ("1\t0\n1\t0\n0\t1\n", "no header: its 3 rows hold only numbers"),
    ],
)
def test_a_message_names_the_cause(tmp_path, text, message):
    (tmp_path / "p.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        design(tmp_path / "p.csv")


def test_sessions_files(tmp_path):
    for name in TABLE["participant_id"]:
        (tmp_path / name).mkdir()
        (tmp_path / name / f"{name}_sessions.tsv").write_text(
            "session_id\tdose\nses-b\t5\nses-a\t0\n"
        )
    scans = pd.DataFrame(
        {"participant_id": np.repeat(list(TABLE["participant_id"]), 2), "session": ["a", "b"] * 12}
    )
    rows = join_people(scans, add_sessions(TABLE, tmp_path), tmp_path).rows
    assert rows["dose"].tolist() == ["0", "5"] * 12


def test_someone_without_a_sessions_file_keeps_their_row(tmp_path):
    for name in TABLE["participant_id"][1:]:
        (tmp_path / name).mkdir()
        (tmp_path / name / f"{name}_sessions.tsv").write_text("session_id\tage\nses-a\t7\n")
    scans = TABLE[["participant_id"]].assign(session="a")
    rows = join_people(scans, add_sessions(TABLE.astype(str), tmp_path), tmp_path).rows
    assert rows["age"].tolist() == ["41.3", *["7"] * 11]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_encodings(tmp_path, encoding):
    (tmp_path / "p.csv").write_text(CLEAN.replace("north", "Zürich"), encoding)
    assert read_participants(tmp_path / "p.csv")["site"].iloc[0] == "Zürich"


def test_the_sheet_that_a_workbook_opens_at(tmp_path):
    with pd.ExcelWriter(tmp_path / "p.xlsx") as writer:
        TABLE.assign(age=1).to_excel(writer, sheet_name="draft", index=False)
        TABLE.to_excel(writer, sheet_name="final", index=False)
        writer.book.active = 1
        writer.book["final"]["XFD20000"] = " "
    assert design(tmp_path / "p.xlsx") == pytest.approx(EXPECTED)
    assert read_participants(tmp_path / "p.xlsx").attrs["sheet"] == "final"


def test_a_cover_sheet_is_passed_over(tmp_path):
    with pd.ExcelWriter(tmp_path / "p.xlsx") as writer:
        pd.DataFrame({"Exported in May": []}).to_excel(writer, sheet_name="cover")
        TABLE.to_excel(writer, sheet_name="people", index=False)
    assert design(tmp_path / "p.xlsx") == pytest.approx(EXPECTED)


def test_a_damaged_or_oversized_workbook(tmp_path, monkeypatch):
    TABLE.to_excel(tmp_path / "p.xlsx")
    (tmp_path / "cut.xlsx").write_bytes((tmp_path / "p.xlsx").read_bytes()[:900])
    with pytest.raises(InputError, match="cannot be read as a workbook"):
        read_participants(tmp_path / "cut.xlsx")
    monkeypatch.setattr("glen_bids.readers.text.MAX_WORKBOOK_BYTES", 1000)
    with pytest.raises(InputError, match="past the limit"):
        read_participants(tmp_path / "p.xlsx")


def test_levels_in_the_sidecar_make_a_factor(tmp_path):
    TABLE.assign(arm=np.resize([2, 10, 1], 12)).to_csv(tmp_path / "p.tsv", sep="\t", index=False)
    (tmp_path / "p.json").write_text('{"arm": {"Levels": {"1": "a", "2": "b", "10": "c"}}}')
    built = build_design(read_participants(tmp_path / "p.tsv"), ModelOptions(model="arm"))
    assert built.levels == ("1", "2", "10")
