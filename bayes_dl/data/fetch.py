"""Public data sets, downloaded on request from fixed commits and checked by hash. None ships with us."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

import platformdirs

from bayes_dl.errors import InputError, listing, unknown


@dataclass(frozen=True)
class DataSet:
    """Where a public data set is, and whom to credit."""

    citation: str
    terms: str
    url: str
    # File name -> SHA-256.
    files: Mapping[str, str]
    # Group -> file, where only the file's name tells the group.
    groups: Mapping[str, str] = field(default_factory=dict)


DATA_SETS = {
    "ahn2014": DataSet(
        citation="Ahn, Vasilev, Lee, Busemeyer, Kruschke, Bechara & Vassileva (2014), "
        "Frontiers in Psychology 5:849.",
        terms="No licence is stated with this copy.",
        url="https://raw.githubusercontent.com/ComputationalPsychiatry/ActionModels.jl/"
        "a3c2ec16d30b3933089d84fb7816af73bf988724/docs/example_data/ahn_et_al_2014/",
        files={
            "IGTdata_amphetamine.txt": "6c3befbd507b3fed88a98604e39bebb83395dbfeb31756130df218443b13e633",
            "IGTdata_healthy_control.txt": "3eaa857081d9a619c8450e6ae5504477e0c9f801942ab4d14e8005e470b6a391",
            "IGTdata_heroin.txt": "93208b8d7965761dd18fc56934677fb00074751106c37d124c6549d3dfb7998d",
        },
        groups={
            "control": "IGTdata_healthy_control.txt",
            "heroin": "IGTdata_heroin.txt",
            "amphetamine": "IGTdata_amphetamine.txt",
        },
    ),
    "steingroever2015": DataSet(
        citation="Steingroever et al. (2015), Journal of Open Psychology Data 3:e5.",
        terms="The licence is reported as CC BY-SA 4.0.",
        url="https://raw.githubusercontent.com/HUB-lab/IowaGamblingTask/"
        "2188d7c464c886e0c74664bd97ad29268bf75197/ExistingVersions/IGTdataSteingroever2014/",
        files={
            "choice_100.csv": "e4573548f4abc7923ec43b9c63f8afbdfe206b6f420b1c7b189d901d7a2192e1",
            "choice_150.csv": "90dbd9ac4b79cd6d7bca9cc629949a5edf667e95f9eb23b214696b9569b5568d",
            "choice_95.csv": "90d9445125daa0f3a5a99958c13bac002bc21276987fccfda57421aa6d732875",
            "index_100.csv": "a7ff41b437c9f06dc0af332d24bb8e388ab063ac46322107685853796ed91f2c",
            "index_150.csv": "fab1bdc3f770820b0cab7618bd9e5227957783c85b90a554f6a2f81498fb6d56",
            "index_95.csv": "581191dba650e98261f14a48d60374638665f11c0eacb8423d88b1f4dd8c294a",
            "lo_100.csv": "3664148ff34c594348d87c02eae75853ffa72460476facb8717eeef9fc6918a0",
            "lo_150.csv": "2e4fd1ed90266c56525dcaf8a9204520ee9b006bc1f504d90a60be205549a3ac",
            "lo_95.csv": "0f4ef4eaa4e452b2de35936182b195fe150f1db963959e3ca706d175bef50f5c",
            "wi_100.csv": "774bf4f8607ac76fb81b24da09eb1269f3389b0e4560f4c0a2ef09c198b52ada",
            "wi_150.csv": "b9314595bf3409711887e5902865e1cd3949ddf98810ae2e0c9c75dacc38259b",
            "wi_95.csv": "9e037ef655c19fbd4e9766a21d3bcad280ec58c3a4370b931055b772c1408d14",
        },
    ),
}


def credit(name: str) -> str:
    """Give a data set's citation and terms."""
    data_set = DATA_SETS[_known(name)]
    return f"Please cite: {data_set.citation} {data_set.terms} The copy is from a third party's repository."


def download(name: str, *, folder: str | PathLike[str] | None = None) -> Path:
    """Make sure that a data set's files are in `folder/name`, and return that folder."""
    import pooch  # Slow to import, and only needed here.

    name = _known(name)
    data_set = DATA_SETS[name]
    home = platformdirs.user_cache_path("bayes-dl") / "data" if folder is None else Path(folder).expanduser()
    place = home / name
    try:
        place.mkdir(parents=True, exist_ok=True)
        present = {
            file: pooch.file_hash(str(place / file)) for file in data_set.files if (place / file).exists()
        }
    except OSError as error:
        raise InputError(f"The folder {place} cannot be used: {error.strerror}. Choose another.") from None
    # pooch would download over a file that differs, which may be one that the user has edited.
    changed = [file for file, digest in present.items() if digest != data_set.files[file]]
    if changed:
        raise InputError(
            f"In {place}, these files differ from the published ones: {listing(changed, 12)}. "
            "Move or delete them, and fetch again."
        )
    store = pooch.create(place, data_set.url, registry=dict(data_set.files))
    needed = [file for file in data_set.files if file not in present]
    for i, file in enumerate(needed):
        try:
            store.fetch(file)
        except (OSError, ValueError) as error:  # A failed request is an OSError; a wrong hash, a ValueError.
            cause = "what arrived has the wrong hash" if type(error) is ValueError else _cause(error)
            raise InputError(
                f"{file} could not be downloaded: {cause}. To do it by hand, put {listing(needed[i:], 12)} "
                f"into {place} and fetch again. Each is at {data_set.url} followed by its name."
            ) from None
    return place


def _known(name: str) -> str:
    if str(name).lower() not in DATA_SETS:
        raise unknown("data set", name, DATA_SETS)
    return name.lower()


def _cause(error: Exception) -> str:
    response = getattr(error, "response", None)
    if response is not None:
        return f"the server answered {response.status_code}"
    return getattr(error, "strerror", None) or "there is no connection to the server"
