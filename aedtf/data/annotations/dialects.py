"""The dialects of tables with a header: the signature of each tool, and its column mapping."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from aedtf.data.annotations import row_rules
from aedtf.data.annotations.headings import HEADINGS_BY_ROLE, LABEL_HEADINGS, RankedKeys, get_heading_keys


@dataclass(frozen=True)
class Dialect:
    """How one tool's tables differ from the generic table. Keys are separated by spaces.

    Attributes
    ----------
    signature
        The heading keys that a table must have. Alternatives are separated by `|`.
    allowed_keys
        If not empty, a table may have only these heading keys besides its signature.
    headings_by_role
        Replaces entries of `HEADINGS_BY_ROLE`, or `LABEL_HEADINGS` for "label". `()` disables a role.
    ignored_keys
        The columns that have no role, although a generic table would give them one.
    units_by_role
        The units that the headings do not state.
    is_per_recording
        The tool writes a table for each recording, unless a column has audio filenames.
    has_instants
        A table with neither offsets nor durations holds point events.
    row_rule
        Applies the tool's conventions for rows.
    """

    name: str
    signature: str
    allowed_keys: str = ""
    headings_by_role: Mapping[str, RankedKeys] = field(default_factory=dict)
    ignored_keys: str = ""
    units_by_role: Mapping[str, str] = field(default_factory=dict)
    is_per_recording: bool = False
    has_instants: bool = False
    row_rule: row_rules.RowRule | None = None

    def get_role_headings(self) -> dict[str, RankedKeys]:
        """Return the headings of each role, including "label"."""
        return {**HEADINGS_BY_ROLE, "label": LABEL_HEADINGS, **self.headings_by_role}

    def matches_headings(self, headings: Sequence[str]) -> bool:
        heading_keys = list(map(get_heading_keys, filter(None, headings)))
        all_keys = frozenset[str]().union(*heading_keys)
        if any(all_keys.isdisjoint(keys.split("|")) for keys in self.signature.split()):
            return False
        allowed_keys = f"{self.signature} {self.allowed_keys}".replace("|", " ").split()
        return not (self.allowed_keys and any(keys.isdisjoint(allowed_keys) for keys in heading_keys))


RAVEN_HEADINGS = {
    "filename": ("recording", "beginpath", "beginfile", *HEADINGS_BY_ROLE["filename"]),
    "selection": ("selection",),
    "high_hz": ("highfreq",),  # Max Freq is the peak frequency
}
KALEIDOSCOPE_HEADINGS = {
    "filename": ("infile",),
    "directory": ("indir",),
    "subdirectory": ("folder",),
    "onset": ("offset",),
    "offset": (),
}
KALEIDOSCOPE_LABEL_HEADINGS = {
    "label": ("manualid", "autoid", "top1match", *LABEL_HEADINGS),
    "automatic_label": ("autoid", "top1match"),
}
# The times of a clip table locate each clip in its source recording.
NO_TIMES: dict[str, RankedKeys] = {"onset": (), "offset": (), "duration": ()}
ELAN_FORMATS = ("ssmsec", "hhmmssms", "msec")  # an export may have each time in all of them
# The heading keys of each role in English and French, which have no accented letters.
ELAN_TIME_HEADINGS = {
    role: tuple(f"{prefix}{name}" for prefix in prefixes for name in ELAN_FORMATS)
    for role, prefixes in {
        "onset": ("begintime", "tempsdedpart"),
        "offset": ("endtime", "tempsdefin"),
        "duration": ("duration", "dure"),
    }.items()
}

GENERIC_DIALECT = Dialect("Table", signature="")
# The first match applies.
DIALECTS = (
    Dialect(
        "BirdNET selection table",
        signature="selection begintime commonname speciescode confidence",
        headings_by_role=RAVEN_HEADINGS,
        ignored_keys="speciescode scientificname",
        is_per_recording=True,
        row_rule=row_rules.clear_birdnet_placeholders,
    ),
    Dialect("Raven", signature="selection begintime", headings_by_role=RAVEN_HEADINGS, is_per_recording=True),
    Dialect(
        "BirdNET for Kaleidoscope",
        signature="infile offset duration commonname confidence",
        headings_by_role=KALEIDOSCOPE_HEADINGS
        | {"label": ("manualid", "commonname"), "automatic_label": ("commonname",)},
        row_rule=row_rules.fill_manual_labels,
    ),
    Dialect(
        "BirdNET for Kaleidoscope",
        signature="infile offset duration top1match top1dist",
        allowed_keys="indir folder scientificname",
        # In Kaleidoscope's own tables, TOP1DIST is a distance and not a score.
        headings_by_role=KALEIDOSCOPE_HEADINGS | {"label": ("top1match",), "score": ("top1dist",)},
    ),
    Dialect(
        "Kaleidoscope",
        signature="infile offset duration",
        # The headings Fmin and Fmax do not state their unit.
        headings_by_role=KALEIDOSCOPE_HEADINGS | KALEIDOSCOPE_LABEL_HEADINGS | {"low_hz": (), "high_hz": ()},
        row_rule=row_rules.fill_manual_labels,
    ),
    Dialect(
        "BirdNET results",
        signature="start end scientificname commonname confidence",
        ignored_keys="scientificname specieslist model",
    ),
    Dialect(
        "warbleR",
        signature="selec start end",
        headings_by_role={"low_hz": ("bottomfreq", "lowfreq"), "high_hz": ("topfreq", "highfreq")},
        ignored_keys="selec tailored",
        units_by_role={"low_hz": "khz", "high_hz": "khz"},
    ),
    Dialect(
        "BatDetect2 results",
        signature="detprob starttime endtime class classprob",
        headings_by_role={"label": ("class",), "score": ("classprob",)},
        ignored_keys="id detprob event individual",
    ),
    Dialect("UrbanSound8K", signature="fsid classid", headings_by_role=NO_TIMES),
    Dialect(
        "AudioSet segments",
        signature="ytid positivelabels",
        headings_by_role=NO_TIMES | {"filename": ("ytid",), "label": ("positivelabels",)},
    ),
    Dialect(
        "AudioSet strong",
        signature="segmentid starttimeseconds endtimeseconds",
        headings_by_role={"filename": ("segmentid",)},
    ),
    Dialect("DAS", signature="name startseconds stopseconds", row_rule=row_rules.clear_das_declarations),
    Dialect(
        "ELAN text",
        signature="|".join(ELAN_TIME_HEADINGS["onset"]),
        headings_by_role={
            **ELAN_TIME_HEADINGS,
            "filename": ("file", "filepath"),
            "tier": ("tier",),
            "label": ("annotation annotations",),  # otherwise, each other column is a tier
        },
        is_per_recording=True,
        row_rule=row_rules.select_elan_tiers,
    ),
    Dialect(
        "Sonic Visualiser",
        signature="time duration|label",
        allowed_keys="value level pitch",
        headings_by_role={"onset": ("time",)},
        ignored_keys="value level pitch",
        has_instants=True,
        is_per_recording=True,
    ),
)


def find_dialect(headings: Sequence[str]) -> Dialect:
    return next((dialect for dialect in DIALECTS if dialect.matches_headings(headings)), GENERIC_DIALECT)
