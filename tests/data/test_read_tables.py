"""Each decision and refusal of the reader, on small made-up tables."""

import tracemalloc
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from studies import trials_of

from bayes_dl.data.reading.tables import formats
from bayes_dl.data.trials import MAX_TRIALS
from bayes_dl.errors import InputError

HEADER = "participant,trial,deck,gain,loss"
BASIC = f"{HEADER}\n007,1,A,100,0\n007,2,B,100,1250\n007,3,D,50,0\n"
ROWS = [["007", "task", 1, "A", 100, 0], ["007", "task", 2, "B", 100, 1250], ["007", "task", 3, "D", 50, 0]]


@pytest.fixture
def save(tmp_path):
    def save(text, name="study.csv", encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode(encoding))
        return path

    return save


def rows(trials):
    return trials.to_frame().to_numpy().tolist()


def column(trials, name):
    return trials.to_frame()[name].tolist()


@pytest.mark.parametrize(
    "text",
    [
        "sep=;\n" + BASIC.replace(",", ";"),
        "Deck gain and loss data\nParticipant,007\n\n" + BASIC,
        BASIC.replace(",", "   "),
        BASIC + "Total,6,,250,1250\n",
        BASIC.replace(",", " , ").replace("\n", "\r"),
        BASIC.replace("0\n", "0,\n"),
        BASIC.replace("007,3", f"\ufeff{HEADER}\n007,3"),
        BASIC.replace(",100,1250", ',$100.00,"$1,250"'),
        BASIC.replace(",", ";").replace("1250", "-1.250,00"),
        BASIC.replace("1250", "(1 250)"),
        BASIC.replace("A", "Deck a").replace("B", "['deck_B']").replace("D,", "D',"),
        '"Subject ID" "Trial #" "CHOSEN_DECK" "Win ($)" "Loss ($)"\n"1" "007" 1 1 100 0\n'
        '"2" "007" 2 2 100 -1250\n"3" "007" 3 4 50 0\n',
        "id,deck,gain,net\n007,A,100,100\n007,B,100,-1150\n007,D,50,50\n",
        "id,deck,loss,net\n007,A,0,100\n007,B,-1250,-1150\n007,D,0,50\n",
        "id,choice_1,choice_2,choice_3,win_1,win_2,win_3,loss_1,loss_2,loss_3\n007,1,2,4,100,100,50,0,1250,0",
    ],
)
def test_ways_to_write_the_same_trials(save, text):
    assert rows(trials_of(save(text))) == ROWS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("\0\1\2", "not a text table"),
        (BASIC.replace("B", "E"), "line 3, column 'deck': unknown deck 'E'.*A to D.*--missing.*--decks"),
        (BASIC.replace("B", "2"), "line 3.*both letters"),
        (BASIC.replace("B", "\"['deck_A', 'deck_B']\""), "unknown deck"),
        (BASIC.replace("1250", ""), "line 3, column 'loss': an empty cell"),
        (BASIC.replace("1250", "inf"), "'inf' is not a number"),
        (BASIC.replace("1250", "1,250"), "line 3 has 6 fields"),
        (BASIC.replace("\n", ",\n").replace("1250", "1,250"), "line 3 has 7 fields"),
        (BASIC.replace(",", ";").replace("1250", "1.250"), "could be 1.25 or 1250"),
        (BASIC.replace(",", ";").replace(";50", ";50,5").replace("1250", "12.5"), "another decimal mark"),
        (BASIC.replace("007,2", '"007,2'), "line 3.*quotation mark"),
        (BASIC.replace("007,2", ",2"), "line 3.*participant is empty"),
        (BASIC.replace(",2,", ",1.5,"), "not a trial number"),
        (BASIC.replace("B,100", "B,-100"), "line 3.*negative"),
        (BASIC.replace("loss", "Verlust"), "no column holds the loss.*Verlust"),
        (BASIC.replace("loss", "outcome"), "could be the loss, the net payoff or neither"),
        (BASIC + "All,6,,250,1250\n", "line 5.*totals"),
        ("006,1,A,100,0\n" + BASIC, "line 1 looks like data"),
        ("id,deck,choice,gain,loss\n1,A,2,100,0\n", "'deck', 'choice' could each be the deck.*deck=NAME"),
        ("id,deck,gain,gain,loss\n1,A,100,50,0\n", "Rename"),
        ("id,deck,played,gain,loss\n1,A,0,100,0\n", "play-or-pass"),
        ("id,deck,gain,loss\n1,,100,0\n1,,100,0\n", "no trial has a deck"),
        ("id,deck,gain,loss\n" + "".join(f"{p},A,100,0\n" for p in "11221"), "line 6.*'1' appears again"),
        ("Proband,deck,gain,loss\n" + "x,A,100,0\n" * 5 + "y,A,100,0\n" * 5, "participant=Proband"),
        (BASIC + "008,1,A,1,0\n", "mix units.*008"),
        (BASIC + "007,4,A,100,0\n008,1,A,5000,0\n", "mix units.*008"),
    ],
)
def test_what_could_be_misread_is_refused(save, text, message):
    with pytest.raises(InputError, match=message):
        trials_of(save(text))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"decks": 1}, "2 to 12"),
        ({"decks": 4.5}, "2 to 12"),
        ({"scale": 0}, "positive"),
        ({"scale": float("nan")}, "positive"),
        ({"columns": {"decks": "deck"}}, "Did you mean 'deck'"),
        ({"columns": {"deck": "dekc"}}, "Unknown deck column 'dekc'.*participant, trial"),
        ({"columns": {"gain": "gain", "loss": "gain"}}, "two roles"),
        ({"label": "deck"}, "--label"),
    ],
)
def test_bad_options(save, options, message):
    with pytest.raises(InputError, match=message):
        trials_of(save(BASIC), **options)


def test_sources_that_are_no_tables(tmp_path, save):
    cases = [(tmp_path / "no.csv", "no file"), (tmp_path, "holds no"), ([], "No files"), (3, "read int")]
    for source, message in cases:
        with pytest.raises(InputError, match=message):
            trials_of(source)
    with pytest.raises(InputError, match="not an Excel workbook"):
        trials_of(save(BASIC, "text.xlsx"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_accents_survive(save, encoding):
    assert trials_of(save(BASIC.replace("007", "Zoë"), encoding=encoding)).participants == ("Zoë",)


def test_columns_settle_rivals_and_switch_roles_off(save):
    path = save("id,deck,choice,gain,loss,net\n1,A,2,100,0,2100\n")
    assert column(trials_of(path, columns={"deck": "Choice", "net": "none"}), "deck") == ["B"]


def test_deck_zero_decides_for_the_whole_folder_and_is_announced(save):
    save("deck,gain,loss\n0,100,0\n3,50,0\n", "f/p2.csv")
    folder = save("deck,gain,loss\n1,100,0\n2,50,0\n", "f/p10.csv").parent
    save("About this study", "f/README.txt")
    trials = trials_of(folder)
    assert "Decks count from 0" in trials.warnings[0]
    assert trials.participants == ("p2", "p10")
    assert column(trials, "deck") == list("ADBC")
    assert any("README.txt" in note for note in trials.notes)


def test_zero_and_four_need_an_option(save):
    path = save("id,deck,gain,loss\n1,0,100,0\n1,4,50,0\n")
    with pytest.raises(InputError, match=r"deck 0 .*line 2.*deck 4 .*line 3.*missing=0"):
        trials_of(path)
    assert trials_of(path, missing="0").to_frame()["deck"].fillna("-").tolist() == ["-", "D"]
    assert column(trials_of(path, decks=5), "deck") == ["A", "E"]


def test_sessions_are_tasks_and_blocks_are_not(save):
    text = "id,task,visit,block,trial,deck,gain,loss\n" + "".join(
        f"1,igt,{visit},{block},{trial},{deck},100,0\n"
        for visit in (1, 2)
        for block, trial, deck in [(10, 1, "C"), (2, 2, "B"), (2, 1, "A"), (10, 2, "D")]
    )
    trials = trials_of(save(text))
    assert trials.tasks == ("igt:1", "igt:2")
    assert column(trials, "deck") == list("ABCDABCD")
    assert column(trials, "trial") == [1, 2, 3, 4] * 2
    assert column(trials, "block") == [2, 2, 10, 10] * 2


def test_named_blocks_follow_the_rows_unless_mixed(save):
    lines = ["id,block,trial,deck,gain,loss", "1,pre,1,A,99,0", "1,pre,2,B,99,0", "1,main,1,C,99,0"]
    assert column(trials_of(save("\n".join(lines))), "deck") == list("ABC")
    with pytest.raises(InputError, match="order is unknown"):
        trials_of(save("\n".join(lines[i] for i in (0, 1, 3, 2))))


def test_one_id_in_two_files_needs_tasks(save):
    a, b = save(BASIC, "a.csv"), save(BASIC.replace(",2,", ",7,").replace(",1,", ",8,"), "b.csv")
    for source, options in [([a, b], {}), ({"x": a, "y": b}, {"label": "group"})]:
        with pytest.raises(InputError, match=r"'007' is in both .*a\.csv and .*b\.csv"):
            trials_of(source, **options)
    both = trials_of({"igt": a, "sgt": [b]})
    assert both.tasks == ("igt", "sgt")
    assert trials_of({1: a, 2: b}, label="session").tasks == ("task:1", "task:2")
    with pytest.raises(InputError, match="holds igt, sgt"):
        trials_of({"all": both.to_frame()})
    with pytest.raises(InputError, match="more than one group: 007"):
        trials_of({task: both.select(task=task).to_frame() for task in both.tasks}, label="group")


def test_spare_columns_become_covariates(save):
    text = (
        "id;deck;gain;loss;age;drug;code;rt;outcome\n"
        "a;A;100;0;23,5;None;01;1;relapse\na;B;100;0;;None;01;2;relapse\nb;A;100;0;NA;x;02;3;well\n"
    )
    trials = trials_of(save(text))
    expected = {"age": [23.5, np.nan], "drug": ["None", "x"], "code": ["01", "02"]}
    expected = pd.DataFrame(
        expected | {"outcome": ["relapse", "well"]}, pd.Index(["a", "b"], name="participant")
    )
    pd.testing.assert_frame_equal(trials.covariates, expected)
    assert trials.trial_columns.to_dict("list") == {"rt": [1, 2, 3]}


def test_a_covariate_survives_a_slip_of_spelling():
    source = pd.DataFrame({"id": "a", "deck": "A", "gain": 100, "loss": 0, "group": ["Old.", "old", "old"]})
    assert trials_of(source).covariates["group"].tolist() == ["old"]


def test_a_second_table_is_matched_by_id(save):
    save(BASIC + "012,1,A,100,0\n013,1,A,100,0\n", "f/trials.csv")
    table = save("Subject,age,reward\n12,40,5\n7,30,6\n99,50,7\n", "f/people.csv")
    trials = trials_of(table.parent, covariates=table)
    assert trials.covariates["age"].dropna().to_dict() == {"007": 30, "012": 40}
    assert "lacks 1 participant: 013" in " ".join(trials.notes)
    assert trials_of(trials.to_frame()).to_frame().equals(trials.to_frame())
    with pytest.raises(InputError, match="shares no participant"):
        trials_of(trials.to_frame(), covariates=pd.DataFrame({"id": ["x"], "age": [1]}))


def test_a_dataframe_is_read_by_value_and_left_alone():
    frame = pd.DataFrame(
        {
            "id": [7.0, 7.0],
            "deck": [["deck_A"], None],
            "gain": pd.array([1.125, None]),
            "loss": np.float32(0.1),
        }
    ).set_index("id")
    before = frame.copy()
    assert rows(trials_of(frame))[0] == ["7", "task", 1, "A", 1.125, 0.1]
    pd.testing.assert_frame_equal(frame, before)


def test_worksheets(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the study"])
    for title, person in [("first", 7), ("second", 12)]:
        sheet = book.create_sheet(title)
        sheet.append(["id", "deck", "gain", "loss"])
        sheet.append([person, 1, 1.125, 0])
        sheet["A2"].number_format = "000"
    book.save(tmp_path / "book.xlsx")
    trials = trials_of(tmp_path / "book.xlsx")
    assert trials.participants == ("007", "012")
    assert column(trials, "gain") == [1.125, 1.125]


def test_matrices_are_matched_by_id(save):
    save("Choice_1,Choice_2\na,1,2\nb,3,NA\n", "w/choice.csv")
    save("Wins_1,Wins_2\nb,50,NA\na,100,110\n", "w/wi.csv")
    folder = save("Losses_1,Losses_2\na,0,-250\nb,0,NA\n", "w/lo.csv").parent
    assert [row[2:] for row in rows(trials_of(folder))] == [
        [1, "A", 100, 0],
        [2, "B", 110, 250],
        [1, "C", 50, 0],
    ]
    with pytest.raises(InputError, match="needs matrices"):
        trials_of(folder / "choice.csv")
    for wins, message in [("b,50,NA\na,100,x", "wi.csv, line 3, column 'Wins_2'"), ("a,1,1", "see b")]:
        save(f"Wins_1,Wins_2\n{wins}\n", "w/wi.csv")
        with pytest.raises(InputError, match=message):
            trials_of(folder)


def test_the_longest_run_is_read_and_a_longer_one_stops_the_reading(save):
    text = "id,deck,gain,loss\n" + "1,A,100,0\n" * MAX_TRIALS
    assert len(trials_of(save(text))) == MAX_TRIALS
    # The broken last line would be reported instead, if it were reached.
    with pytest.raises(InputError, match="line 10002: a run has more than 10,000"):
        trials_of(save(text + '1,A,100,0\n"'))
    with pytest.raises(InputError, match="more than 10,000"):
        trials_of(pd.DataFrame({"id": 1, "deck": ["A"] * (MAX_TRIALS + 1), "gain": 100, "loss": 0}))


def test_large_files_are_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "MAX_BYTES", 5_000_000)
    (tmp_path / "large.csv").write_bytes(b"0" * 6_000_000)
    with zipfile.ZipFile(tmp_path / "packed.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(tmp_path / "large.csv", "xl/worksheets/sheet1.xml")
    tracemalloc.start()
    try:
        for name, message in [("large.csv", "6 MB, and the limit"), ("packed.xlsx", "6 MB once unpacked")]:
            with pytest.raises(InputError, match=message):
                trials_of(tmp_path / name)
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()


def test_a_task_typed_in_two_ways_is_one_task_but_ids_stay_apart():
    tasks, ids = ["IGT", "igt", "igt.", "igt"], ["a", "a", "A", "A"]
    trials = trials_of(pd.DataFrame({"id": ids, "task": tasks, "deck": "A", "gain": 100, "loss": 0}))
    assert (trials.tasks, trials.participants) == (("igt",), ("a", "A"))
    assert "The task 'IGT' is read as 'igt'." in trials.warnings[0]
