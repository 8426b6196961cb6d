"""Any valid table reads back equal in any layout, and a damaged one gives our error or valid trials."""

import csv
import io

import numpy as np
import openpyxl
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st
from studies import trials_of

from bayes_dl.api.reading import describe
from bayes_dl.data.text import write_csv
from bayes_dl.errors import InputError

CORE_COLUMNS = ("participant", "task", "trial", "deck", "gain", "loss")

NAMES = {
    "participant": ["participant", "subjID", "Subject ID", "subNum"],
    "task": ["task", "Task Name"],
    "trial": ["trial", "TRIAL_NUMBER", "Trial #"],
    "deck": ["deck", "Choice", "chosendeck"],
    "gain": ["gain", "Win", "Reward ($)"],
    "loss": ["loss", "lose", "Penalty"],
    "age": ["age"],
}
ids = st.one_of(
    st.sampled_from(["007", "7", "NA", "1e3", "=1+1", "-1", "'+x", "@a", "Zoë", 'a"b', "a,b;c", "a\nb"]),
    st.text("abcXYZ019 _-/é字", min_size=1, max_size=6).map(str.strip).filter(bool),
)


@st.composite
def studies(draw, tasks=("igt", "sgt")):
    """Tidy trials and their number of decks. Everyone starts with deck A, so counting from 0 shows."""
    decks = draw(st.integers(2, 12))
    amount = st.integers(0, 150_000).map(lambda cents: cents / 100)
    rows = []
    for person in draw(st.lists(ids, min_size=1, max_size=3, unique=True)):
        age = draw(st.integers(18, 90))
        for task in tasks[: draw(st.integers(1, len(tasks)))]:
            later = draw(st.lists(st.sampled_from([None, *"ABCDEFGHIJKL"[:decks]]), max_size=5))
            for trial, deck in enumerate(["A", *later, "B"], 1):
                payoff = (draw(amount), draw(amount)) if deck else (np.nan, np.nan)
                rows.append((person, task, trial, deck, *payoff, age))
    return pd.DataFrame(rows, columns=[*CORE_COLUMNS, "age"]), decks


@st.composite
def tables(draw, frame, point):
    """The trials as rows of text, as some program might have written them."""
    coding = draw(st.sampled_from(["A", "a", "Deck A", 0, 1]))
    missed = draw(st.sampled_from(["", "NA", "-1", "-999"]))
    sign, start = draw(st.sampled_from([1, -1])), draw(st.sampled_from([0, 1]))

    def deck(name):
        if isinstance(coding, int):
            return str(ord(name) - ord("A") + coding)
        return name.lower() if coding == "a" else coding.replace("A", name)

    text = frame.astype(str).assign(
        trial=(frame["trial"] - 1 + start).astype(str),
        deck=frame["deck"].map(deck, na_action="ignore").fillna(missed),
        gain=[f"{value:.2f}".replace(".", point) for value in frame["gain"].fillna(50)],
        loss=[f"{sign * value:.2f}".replace(".", point) for value in frame["loss"].fillna(0)],
    )
    order = draw(st.permutations(list(NAMES)))
    header = [draw(st.sampled_from(NAMES[name])) for name in order]
    title = draw(st.sampled_from([[], [["Gambling study, spring"], []]]))
    return [*title, header, *draw(st.permutations(text[order].to_numpy().tolist()))]


def as_text(rows, separator, ending="\n"):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=separator, lineterminator=ending).writerows(rows)
    return buffer.getvalue()


def as_workbook(rows, path):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for row in book.active:
        for cell in row:
            cell.data_type = "s" if cell.data_type == "f" else cell.data_type
    book.save(path)
    return path


def assert_same(trials, frame):
    keys = ["participant", "task", "trial"]
    pd.testing.assert_frame_equal(
        trials.to_frame().sort_values(keys, ignore_index=True), frame.sort_values(keys, ignore_index=True)
    )


@settings(max_examples=100)
@given(studies(), st.data())
def test_any_long_layout_reads_back(tmp_path_factory, study, data):
    frame, decks = study
    # An apostrophe before a sign is the mark of `write_csv`, which these files do not go through.
    frame["participant"] = frame["participant"].replace("'+x", "'x")
    separator = data.draw(st.sampled_from([",", ";", "\t", "|", "excel"]))
    rows = data.draw(tables(frame, "." if separator == "," else data.draw(st.sampled_from(".,"))))
    path = tmp_path_factory.mktemp("long") / "study.txt"
    if separator == "excel":
        path = as_workbook(rows, path.with_suffix(".xlsx"))
    else:
        text = as_text(rows, separator, data.draw(st.sampled_from(["\n", "\r\n"])))
        path.write_bytes(text.encode(data.draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))))
    assert_same(trials_of(path, scale=100, decks=decks), frame)


@given(studies(tasks=("task",)), st.booleans())
def test_matrices_and_one_file_each_read_back(tmp_path_factory, study, wide):
    frame, decks = study
    frame = frame.assign(participant=[f"{n:03}" for n in pd.factorize(frame["participant"])[0]])
    folder = tmp_path_factory.mktemp("folder")
    if wide:
        for file, name in [("choice", "deck"), ("wi", "gain"), ("lo", "loss")]:
            matrix = frame.pivot(index="participant", columns="trial", values=name).add_prefix(f"{name}_")
            matrix.to_csv(folder / f"{file}_igt.csv")
        frame[["participant", "age"]].drop_duplicates().to_csv(folder / "index_igt.csv", index=False)
    else:
        for person, rows in frame.groupby("participant"):
            rows.drop(columns=["participant", "task"]).to_csv(folder / f"{person}.csv")
    assert_same(trials_of(folder, scale=100, decks=decks), frame)


@given(studies(), st.floats(0.1, 10), st.randoms())
def test_trials_survive_their_own_frame_and_csv(tmp_path_factory, study, factor, random):
    frame, decks = study
    frame = frame.assign(gain=frame["gain"] * factor, block=frame["trial"] // 3, group="=a, b")
    trials = trials_of(frame.iloc[random.sample(range(len(frame)), len(frame))], scale=7, decks=decks)
    assert_same(trials, frame[[*CORE_COLUMNS, "block", "age", "group"]])
    path = tmp_path_factory.mktemp("own") / "trials.csv"
    write_csv(trials.to_frame(), path)
    for source in (trials.to_frame(), path):
        again = trials_of(source, scale=trials.scale, decks=trials.decks)
        pd.testing.assert_frame_equal(again.to_frame(), trials.to_frame(), check_exact=True)


def assert_valid_or_refused(source, decks):
    try:
        description = describe(source, scale=100, decks=decks)
    except InputError as error:
        assert not {"\x1b", "\n"} & set(str(error))
        return
    frame = description.trials.to_frame()
    played = frame["deck"].notna()
    amounts = frame[["gain", "loss"]].to_numpy()
    assert set(frame["deck"][played]) <= set("ABCDEFGHIJKL"[:decks])
    assert (np.isfinite(amounts[played]) & (amounts[played] >= 0)).all()
    assert np.isnan(amounts[~played]).all()
    assert (frame.groupby(["participant", "task"])["trial"].diff().dropna() > 0).all()
    assert "\x1b" not in description.full()


JUNK = [b"", b'"', b",", b";", b"\n", b"\r", b"\0", b"\xff\xfe", b"-", b"1e999", b"9" * 30, b"\x1b[2J", b"NA"]


@settings(max_examples=150)
@given(studies(), st.sampled_from(["long", "wide", "excel"]), st.data())
def test_damage_gives_our_error_or_valid_trials(tmp_path_factory, study, layout, data):
    frame, decks = study
    path = tmp_path_factory.mktemp("damaged") / "study.csv"
    if layout == "excel":
        path = as_workbook(data.draw(tables(frame, ".")), path.with_suffix(".xlsx"))
    elif layout == "wide":
        matrix = frame.pivot(index=["participant", "task"], columns="trial", values=["deck", "gain", "loss"])
        matrix.set_axis([f"{name}_{trial}" for name, trial in matrix.columns], axis=1).to_csv(path)
    else:
        path.write_bytes(as_text(data.draw(tables(frame, ".")), ",").encode())
    content = bytearray(path.read_bytes())
    for _ in range(data.draw(st.integers(1, 3))):
        start = int(data.draw(st.floats(0, 1)) * len(content))
        content[start : start + data.draw(st.sampled_from([0, 1, 5, 10**6]))] = data.draw(
            st.sampled_from(JUNK)
        )
    path.write_bytes(content)
    assert_valid_or_refused(path, decks)
