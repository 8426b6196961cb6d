"""One small made-up study in every format, and in folders as they are published."""

import gzip
import json
import shutil
import struct
import zipfile

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata
import scipy.io
import xlwt
from studies import trials_of

from bayes_dl.api.reading import describe
from bayes_dl.data.reading.tables import formats
from bayes_dl.errors import InputError

STUDY = pd.DataFrame(
    {
        "participant": ["007", "007", "007", "Zoë", "Zoë"],
        "trial": [1, 2, 3, 1, 2],
        "deck": ["A", None, "D", "B", "C"],
        "gain": [100.0, np.nan, 50.5, 100.0, 50.0],
        "loss": [0.0, np.nan, 0.0, 250.0, 0.0],
    }
)
ROWS = [list(STUDY), *STUDY.astype(object).fillna("").to_numpy().tolist()]
FOR_R = STUDY.astype({"participant": object}).assign(deck=[1, np.nan, 4, 2, 3])
RECORDS = json.loads(STUDY.to_json(orient="records"))
RUNS = [
    {"id": person, **rows.drop(columns="participant").to_dict("list")}
    for person, rows in STUDY.assign(deck=[1, -1, 4, 2, 3]).fillna(0).groupby("participant")
]


def xls(path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("trials")
    for i, row in enumerate(ROWS):
        for j, value in enumerate(row):
            sheet.write(i + 2, j + 1, value)
    book.save(path)


def xlsb(path):
    """No Python library writes this format. Each record is a type, a length and its fields (MS-XLSB)."""

    def record(kind, fields=b""):
        return (
            bytes([kind] if kind < 128 else [kind % 128 + 128, kind // 128]) + bytes([len(fields)]) + fields
        )

    def text(value):
        return struct.pack("<I", len(value)) + value.encode("utf-16-le")

    # A worksheet starts with BrtBeginSheet and ends with BrtEndSheet, up to which merged cells are sought.
    sheet = record(129) + record(148, struct.pack("<4I", 0, len(ROWS) - 1, 0, len(ROWS[0]) - 1)) + record(145)
    for i, row in enumerate(ROWS):
        sheet += record(0, struct.pack("<I13x", i))
        for j, value in enumerate(row):
            kind, content = (6, text(value)) if isinstance(value, str) else (5, struct.pack("<d", value))
            sheet += record(kind, struct.pack("<I4x", j) + content)
    with zipfile.ZipFile(path, "w") as archive:
        listed = record(156, bytes(8) + text("rId1") + text("trials"))
        archive.writestr("xl/workbook.bin", listed + record(144) + record(132))
        link = '<Relationship Id="rId1" Target="worksheets/sheet1.bin"/>'
        archive.writestr("xl/_rels/workbook.bin.rels", f"<Relationships>{link}</Relationships>")
        archive.writestr("xl/worksheets/sheet1.bin", sheet + record(146) + record(130))


def ods(path):
    def cell(value):
        kind = '"string"' if isinstance(value, str) else f'"float" office:value="{value}"'
        return f"<table:table-cell office:value-type={kind}><text:p>{value}</text:p></table:table-cell>"

    rows = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in ROWS)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f'<sheets><table:table table:name="a">{rows}</table:table></sheets>')


def jspsych(path):
    screens = [{"trial_type": "instructions", "participant": "007", "response": " "}]
    for record in RECORDS:
        trial = {k: v for k, v in record.items() if k not in ("deck", "trial")}
        fixation = {"trial_type": "html", "participant": record["participant"], "response": None}
        screens += [fixation, {"trial_type": "html", "response": record["deck"], "mouse": [1, 2], **trial}]
    path.write_text(json.dumps([screen | {"trial_index": i} for i, screen in enumerate(screens)]))


WRITERS = {
    "a.xls": xls,
    "a.xlsb": xlsb,
    "a.ods": ods,
    "a.csv.gz": lambda path: STUDY.to_csv(path, index=False),
    "a.rds": lambda path: rdata.write_rds(path, FOR_R),
    "a.RData": lambda path: rdata.write_rda(path, {"n": 2, "d": FOR_R}, compression="xz"),
    "a.sav": lambda path: pyreadstat.write_sav(STUDY, path),
    "runs.mat": lambda path: scipy.io.savemat(path, {"data": RUNS}, do_compression=True),
    "records.json": lambda path: path.write_text(json.dumps(RECORDS)),
    "jspsych.json": jspsych,
    "jatos.txt": lambda path: path.write_text("\n".join(map(json.dumps, RUNS))),
    "nested.json": lambda path: path.write_text(
        json.dumps(
            [
                {"subject": person, "trials": json.loads(rows.iloc[:, 1:].to_json(orient="records"))}
                for person, rows in STUDY.groupby("participant")
            ]
        )
    ),
}


def assert_is_the_study(trials):
    pd.testing.assert_frame_equal(trials.to_frame()[list(STUDY)], STUDY)


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_alone_in_a_folder_and_damaged(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path)
    assert_is_the_study(trials_of(path))
    assert_is_the_study(trials_of(tmp_path))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 3])
    with pytest.raises(InputError, match=name):
        trials_of(path)


def test_a_table_without_names_is_read_by_position(tmp_path):
    STUDY.to_csv(tmp_path / "a.csv", header=False, index=False)
    STUDY.to_excel(tmp_path / "a.xlsx", header=False, index=False)
    positions = {name: i for i, name in enumerate(STUDY, 1)}
    for name in ("a.csv", "a.xlsx"):
        with pytest.raises(InputError, match=r"no header.*1 = '007', 2 = '1'"):
            trials_of(tmp_path / name)
        assert_is_the_study(trials_of(tmp_path / name, columns=positions))
    assert_is_the_study(trials_of(STUDY.set_axis(list("vwxyz"), axis=1), columns=positions))
    scipy.io.savemat(tmp_path / "p1.mat", {"data": np.array([[2, 100, 0], [4, 50, 250]])})
    frame = trials_of(tmp_path / "p1.mat", columns={"deck": 1, "gain": 2, "loss": 3}).to_frame()
    assert frame.to_numpy().tolist() == [["p1", "task", 1, "B", 100, 0], ["p1", "task", 2, "D", 50, 250]]


def test_what_is_not_read_says_how_to_export(tmp_path):
    for name, words in [("a.edat3", "E-DataAid"), ("a.dta", "Stata"), ("a.zip", "Unpack")]:
        (tmp_path / name).write_bytes(b"\0")
        with pytest.raises(InputError, match=words):
            trials_of(tmp_path / name)
    scipy.io.savemat(tmp_path / "a.mat", {"version": 3, "choice": np.ones((3, 5))})
    with pytest.raises(InputError, match=r"\(version, choice\).*writetable"):
        trials_of(tmp_path / "a.mat")
    scipy.io.savemat(tmp_path / "a.mat", {"choice_5": np.ones((3, 5))})
    with pytest.raises(InputError, match=r"\(choice_5\).*writetable"):
        trials_of(tmp_path / "a.mat")


def test_the_size_limit_holds_once_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "MAX_BYTES", 100_000)
    zeros = np.zeros(20_000)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(zeros.tobytes()))
    rdata.write_rds(tmp_path / "a.rds", zeros)
    scipy.io.savemat(tmp_path / "a.mat", {"data": {"zeros": zeros}}, do_compression=True)
    pyreadstat.write_sav(pd.DataFrame({"zeros": zeros}), tmp_path / "a.sav", compress=True)
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="once unpacked"):
            trials_of(path)


def test_a_folder_lists_what_it_leaves_out_and_never_loses_a_person_in_silence(tmp_path):
    for i, (_, rows) in enumerate(STUDY.groupby("participant")):
        rows.to_csv(tmp_path / f"p{i}.csv", index=False)
        rows.to_excel(tmp_path / f"p{i}.xlsx", index=False)
    (tmp_path / "sites.csv").write_text("site\neast\n")
    description = describe(tmp_path)
    assert_is_the_study(description.trials)
    assert "Not read from the folder: p0.xlsx, p1.xlsx, sites.csv." in description.trials.notes
    assert "Left out" not in description.short()
    ods(tmp_path / "p2.ods")
    assert "as large: p2.ods" in describe(tmp_path).trials.warnings[0]
    (tmp_path / "p3.csv").write_text("Person,Wahl\nx,1\n")
    with pytest.raises(InputError, match=r"p3\.csv: no column holds the chosen deck"):
        trials_of(tmp_path)


def test_steingroever_in_the_shape_of_its_deposit(real, tmp_path):
    for file in (real / "data/steingroever2015").iterdir():
        shutil.copy(file, tmp_path)
        file_twin = (tmp_path / file.name).with_suffix(".txt")
        file_twin.write_text(file.read_text().replace(",", " "))
    (tmp_path / "authors.csv").write_text(',x,scheme,"A note, of some length"\n1,One,2,\n2,Two,3,\n')
    (tmp_path / "all.rdata").write_bytes(b"never opened")
    description = describe(tmp_path)
    assert description.trials.covariates["study"].count() == 617
    assert len(description.trials.warnings) == 2
    assert all(name in description.short() for name in ("authors.csv", "all.rdata", "wi_95.txt"))


def test_an_error_in_a_cell_is_no_missed_trial(tmp_path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("trials", cell_overwrite_ok=True)
    for i, row in enumerate(ROWS):
        for j, value in enumerate(row):
            sheet.write(i, j, value)
    sheet.row(3).set_cell_error(2, "#REF!")
    book.save(tmp_path / "a.xls")
    with pytest.raises(InputError, match="row 4, column 'deck': unknown deck '#REF!'"):
        trials_of(tmp_path / "a.xls")


def test_an_r_workspace_may_hold_a_function_and_a_scaled_column(tmp_path):
    ages = np.array([[-1.0], [-1], [-1], [1], [1]])
    workspace = rdata.conversion.convert_python_to_r_data({"d": FOR_R.assign(age=0.0)}, file_type="rda")
    workspace.object.value[0].value[-1] = rdata.conversion.convert_python_to_r_object(ages)
    content = rdata.unparser.unparse_data(workspace, file_type="rda")
    # One more link in the list of variables, tagged f: a closure with an environment, and no attributes.
    link = struct.pack(">4i", 0x402, 1, 0x40009, 1) + b"f" + struct.pack(">4i", 0x403, 253, 254, 254)
    (tmp_path / "a.rda").write_bytes(content[:-4] + link + content[-4:])
    with pytest.raises(AssertionError):  # The library's own reading of the whole workspace.
        rdata.read_rda(tmp_path / "a.rda")
    trials = trials_of(tmp_path / "a.rda")
    assert_is_the_study(trials)
    assert trials.covariates["age"].tolist() == [-1, 1]
