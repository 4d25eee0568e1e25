"""Synthetic tables in each tool's layout, and the tables that must be refused."""

import math

import pytest

from aedtf import InputError, Reading
from aedtf.data.annotations.reader import get_recording_stem, read_annotations
from aedtf.data.annotations.rows import AnnotationKind
from aedtf.data.diagnostics import Diagnostics
from aedtf.errors import AmbiguousLabelColumnError, UnknownFormatError

RAVEN = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)"
BIRDNET_RAVEN = f"{RAVEN}\tCommon Name\tSpecies Code\tConfidence\tBegin Path\tFile Offset (s)\n"
KALEIDOSCOPE = "INDIR,FOLDER,IN FILE,OFFSET,DURATION"
WARBLER = '"sound.files","selec","start","end","bottom.freq","top.freq","species"\n'
ELAN = "Begin Time - ss.msec\tEnd Time - ss.msec\tDuration - ss.msec"
FEW_SHOT = "Audiofilename,Starttime,Endtime"

# Each has one event, `owl` from 61.5 to 63 s. The values are the dialect, the filename and the text.
ONE_EVENT_TABLES = {
    "audacity score": ("Audacity", "", "61.5\t63\towl\t0.9"),
    "birdnet csv": (
        "BirdNET results",
        "/d/a.wav",
        "Start (s),End (s),Scientific name,Common name,Confidence,File\n61.5,63,Strix,owl,0.9,/d/a.wav",
    ),
    "birdnet r": (
        "BirdNET results",
        "a.wav",
        "filepath,start,end,scientific_name,common_name,confidence,model\na.wav,61.5,63,Strix,owl,0.9,v2",
    ),
    "birdnet raven": (
        "BirdNET selection table",
        "a.wav",
        f"{BIRDNET_RAVEN}1\tS 1\t1\t661.5\t663\t0\t9\towl\ttawowl\t0.9\ta.wav\t61.5\n"
        "2\tS 1\t1\t0\t3\t0\t9\tnocall\tnocall\t1.0\tb.wav\t0",
    ),
    "birdnet kaleidoscope": (
        "BirdNET for Kaleidoscope",
        "n/a.wav",
        f"{KALEIDOSCOPE},scientific_name,common_name,confidence\n/d,n,a.wav,61.5,1.5,Strix,owl,0.9",
    ),
    "birdnet kaleidoscope match": (
        "BirdNET for Kaleidoscope",
        "n/a.wav",
        f"{KALEIDOSCOPE},TOP1MATCH,TOP1DIST\n/d,n,a.wav,61.5,1.5,owl,0.9",
    ),
    "kaleidoscope cluster": (
        "Kaleidoscope",
        "n/m/a.wav",
        f"{KALEIDOSCOPE},TOP1MATCH*,TOP1DIST,TOP2MATCH,MANUAL ID\nD:\\d,n\\m,a.wav,61.5,1.5,owl,0.4,jay,",
    ),
    "kaleidoscope manual": (
        "Kaleidoscope",
        "a.wav",
        f"{KALEIDOSCOPE},AUTO ID*,MANUAL ID\n/d,,a.wav,61.5,1.5,jay,owl",
    ),
    "write.csv": (
        "warbleR",
        "a.wav",
        f'"",{WARBLER}"1","a.wav",1,61.5,63,NA,NA,"owl"\n"2","b.wav",1,NA,NA,NA,NA,NA\n',
    ),
    "write.csv2": ("warbleR", "a.wav", f'"";{WARBLER.replace(",", ";")}"1";"a.wav";1;61,5;63;1;2;"owl"\n'),
    "write.table": ("warbleR", "a.wav", f'{WARBLER.replace(",", " ")}"x" "a.wav" 1 61.5 63 1 2 "owl"\n'),
    "write.table unquoted": ("Table", "a.wav", "file\tstart\tend\tlabel\n7\ta.wav\t61.5\t63\towl\n"),
    "readr": ("Table", "a.wav", "file,start,end,label\na.wav,61.5,63,owl\nb.wav,NA,NA,NA\n"),
    "raven through r": ("Raven", "", "Selection,Begin.Time..s.,End.Time..s.,Species\n1,61.5,63,owl"),
    "few-shot": ("DCASE few-shot", "a.wav", f"{FEW_SHOT},jay,owl\na.wav,61.5,63,UNK,POS\na.wav,1,2,NEG,NEG"),
    "tut 5": ("TUT", "a.wav", "z.wav\tpark\na.wav\tpark\t61.5\t63\towl"),
    "tut 6": ("TUT", "a.wav", "a.wav\tpark\t61.5\t63\towl\tmixture"),
    "tut 7": ("TUT", "a.wav", "a.wav\tpark\t61.5\t63\towl\tmixture\ta"),
    "audioset": (
        "AudioSet strong",
        "x_0",
        "segment_id\tstart_time_seconds\tend_time_seconds\tlabel\tpresent\n"
        "x_0\t61.5\t63\towl\tPRESENT\nx_0\t61.5\t63\tjay\tNOT_PRESENT",
    ),
    "das": ("DAS", "", "name,start_seconds,stop_seconds,channel\njay,nan,nan,-1\nowl,61.5,63,-1"),
    "sonic visualiser": ("Sonic Visualiser", "", "TIME,VALUE,DURATION,LABEL\n61.5,70,1.5,owl"),
    "sonic visualiser headerless": ("Sonic Visualiser", "", "61.500000000,70,1.500000000,owl"),
    "elan formats": (
        "ELAN text",
        "",
        "calls\tAnn\t00:01:01.500\t61.5\t61500\t00:01:03.000\t63.0\t63000\t00:00:01.500\t1.5\t1500\towl",
    ),
    "elan milliseconds": ("ELAN text", "", '"#file:///a.wav -- offset: 0"\n\ncalls\t\t61500\t63000\towl'),
    "elan participant": ("ELAN text", "", "calls\tAnn\t00:01:01.500\t00:01:03.000\towl"),
    "elan default tier": ("ELAN text", "", "default\tAnn\t61.5\t63.0\towl"),
    "elan tier name": ("ELAN text", "", "owl\t\t61.5\t63.0\t1.5\t"),
    "elan documents": ("ELAN text", "a", "calls\t\t61.5\t63.0\t1.5\towl\ta.eaf"),
    "elan header": (
        "ELAN text",
        "",
        "Begin Time - hh:mm:ss.ms\tBegin Time - msec\tEnd Time - hh:mm:ss.ms\tEnd Time - msec\tcalls\n"
        "00:01:01.500\t61500\t00:01:03.000\t63000\towl",
    ),
    "elan document without durations": ("ELAN text", "a", "calls\tAnn\t61.5\t63.0\towl\ta.eaf"),
    "elan without participants": ("ELAN text", "", "default\t61.5\t63.0\towl"),
    "elan timecodes": ("ELAN text", "", "calls\t\t61.5\t61500\t00:01:01:12\t63.0\t63000\t00:01:03:00\towl"),
    "elan french": (
        "ELAN text",
        "",
        "Temps de départ - msec,temps de fin - msec,Durée - msec,Durée - PAL,calls\n"
        "61500,63000,1500,00:00:01:12,owl",
    ),
    "batdetect2 scores": (
        "BatDetect2 results",
        "",
        "id,det_prob,start_time,end_time,high_freq,low_freq,class,class_prob\n0,0.95,61.5,63,900,500,owl,0.9",
    ),
    "filename like a comment": ("Table", "#1.wav", "#1.wav,61.5,63,owl"),
    "boxes": ("Boxes", "", "61.5,63,500,900,owl"),
    "boxes with filenames": ("Boxes", "a.wav", "a.wav,61.5,63,500,900,owl"),
    "duration": ("Table", "", "61.5,63,1.5,owl"),
    "spaces": ("Audacity", "", "61.5 63 owl"),
    "tab in a cell": ("Table", "a.wav", "notes,start,end,label,file\nx\ty,61.5,63,owl,a.wav"),
    "filename last": ("Table", "a.wav", "61.5,63,owl,a.wav"),
    "filename by value": ("Table", "a.WAV", "name,start,end,type\na.WAV,61.5,63,owl"),
}


@pytest.fixture
def read_table(tmp_path):
    def read_content(text, diagnostics=None, **options):
        (tmp_path / "a.csv").write_text(text, encoding="utf-8")
        return read_annotations(tmp_path / "a.csv", Reading(**options), diagnostics)

    return read_content


def list_events(annotations):
    return [row[:4] for row in annotations.events.itertuples(index=False)]


def list_labels(annotations):
    return annotations.rows["event_label"].tolist()


@pytest.mark.parametrize(("dialect", "filename", "text"), ONE_EVENT_TABLES.values(), ids=ONE_EVENT_TABLES)
def test_dialect_gives_its_event(read_table, dialect, filename, text):
    diagnostics = Diagnostics()
    assert list_events(read_table(text, diagnostics)) == [(filename, 61.5, 63, "owl")]
    assert [line.split(",")[0] for line in diagnostics.formats.values()] == [dialect]


def test_format_line_names_columns(read_table):
    diagnostics = Diagnostics()
    read_table("File,Start,End,Species,Notes\na.wav,1,2,owl,far", diagnostics)
    expected = "Table, filename 'File', onset 'Start', offset 'End', label 'Species'"
    assert list(diagnostics.formats.values()) == [expected]


@pytest.mark.parametrize("name", [name for name in ONE_EVENT_TABLES if "birdnet" in name or "score" in name])
def test_scores_are_kept(read_table, name):
    assert read_table(ONE_EVENT_TABLES[name][2]).rows["score"].tolist() == [0.9]


@pytest.mark.parametrize("name", ["birdnet raven", "write.csv", "readr"])
def test_row_without_event_names_its_recording(read_table, name):
    assert list(read_table(ONE_EVENT_TABLES[name][2]).recordings) == ["a.wav", "b.wav"]


@pytest.mark.parametrize(
    ("text", "expected_hz"),
    [
        ("1\t2\towl\n\\\t500\t1100\n3\t4\towl", [500, 1100, math.nan, math.nan]),
        ("1\t2\towl\n\\\t-1\t1100", [math.nan, 1100]),
        (f"{RAVEN}\tMax Freq (Hz)\tSpecies\n1\tS\t1\t1\t2\t500\t1100\t700\towl", [500, 1100]),
        (f'{WARBLER}"a.wav",1,1,2,0.5,1.1,"owl"', [500, 1100]),
        ("onset,offset,label,low_hz,high_hz\n1,2,owl,500,1100", [500, 1100]),
        ("onset,offset,label,Min Freq (kHz),Max Freq (kHz)\n1,2,owl,0.5,1.1", [500, 1100]),
        ("1,2,500,1100,owl", [500, 1100]),
        ("sound.files,selec,start,end,low.freq,high.freq,species\na.wav,1,1,2,0.5,1.1,owl", [500, 1100]),
    ],
)
def test_frequency_bounds_are_in_hertz(read_table, text, expected_hz):
    bounds_hz = read_table(text).rows[["low_hz", "high_hz"]].to_numpy().ravel()
    assert bounds_hz.tolist() == pytest.approx(expected_hz, nan_ok=True)


@pytest.mark.parametrize("label", ['"loud" bark', '"bark', '"bark"', '5" drum'])
def test_audacity_label_keeps_its_quotes(read_table, label):
    assert list_labels(read_table(f"1.000000\t2.000000\t{label}\n3.000000\t4.000000\towl")) == [label, "owl"]


def test_quoted_na_from_r_is_a_class(read_table):
    assert list_labels(read_table(f'{WARBLER}"a.wav",1,1,2,NA,NA,"NA"')) == ["NA"]


@pytest.mark.parametrize(("default_label", "expected"), [(None, "Q"), ("owl", "owl")])
def test_few_shot_query_column(read_table, default_label, expected):
    annotations = read_table(f"{FEW_SHOT},Q\na.wav,1,2,POS\na.wav,3,4,UNK", default_label=default_label)
    assert list_labels(annotations) == [expected, "[uncertain]"]


def test_kaleidoscope_row_without_manual_id_takes_automatic_id(read_table, logged_warnings):
    text = f"{KALEIDOSCOPE},AUTO ID,MANUAL ID\n/d,,a.wav,1,1,jay,owl\n/d,,a.wav,3,1,jay,"
    assert list_labels(read_table(text)) == ["owl", "jay"]
    assert "1 rows have no MANUAL ID" in logged_warnings[0]


@pytest.mark.parametrize(
    "text",
    [
        f"{ELAN}\tbirds\twind\n1.0\t2.0\t1.0\towl\t\n3.0\t4.0\t1.0\t\tgust",
        "birds\t\t1.0\t2.0\t1.0\towl\nwind\t\t3.0\t4.0\t1.0\tgust",
    ],
)
def test_elan_tiers_require_selection(read_table, text):
    with pytest.raises(AmbiguousLabelColumnError, match="'birds', 'wind'"):
        read_table(text)
    assert list_events(read_table(text, label_column="wind")) == [("", 3, 4, "gust")]


@pytest.mark.parametrize("first_cell", ["calls", "1"])
@pytest.mark.parametrize("times", ["61.5\t63.0", "61500\t63000"])
def test_elan_export_like_tut_requires_an_option(read_table, first_cell, times):
    text = f"{first_cell}\tAnn\t{times}\towl"
    with pytest.raises(InputError, match="could be an ELAN tier or a recording"):
        read_table(text)
    assert list_events(read_table(text, filename_column="none")) == [("", 61.5, 63, "owl")]


def test_elan_export_like_tut_is_settled_by_a_tier(read_table):
    annotations = read_table("calls\tAnn\t1.0\t2.0\towl\nwind\tAnn\t3.0\t4.0\tgust", label_column="wind")
    assert list_events(annotations) == [("", 3, 4, "gust")]


def test_tut_without_extensions_is_settled_by_options_or_audio(tmp_path, read_table):
    text, expected = "b\tpark\t1.0\t2.0\towl", [("b", 1, 2, "owl")]
    assert list_events(read_table(text, filename_column="1", label_column="5")) == expected
    (tmp_path / "audio").mkdir()
    (tmp_path / "audio" / "b.wav").touch()
    assert list_events(read_table(text)) == expected


def test_frequency_with_a_point_beside_decimal_commas_is_ambiguous(read_table):
    with pytest.raises(InputError, match="is ambiguous"):
        read_table("start;end;low_hz;high_hz;label\n0,5;0,75;27.187;65.592;bat")


def test_warbler_tailored_flag_is_not_a_class(read_table):
    with pytest.raises(AmbiguousLabelColumnError, match="no label column"):
        read_table("sound.files,selec,start,end,tailored\na.wav,1,1,2,y")


def test_empty_raven_table_needs_no_label_column(read_table):
    assert read_table(f"{RAVEN}\n", label_column="Species").rows.empty


@pytest.mark.parametrize(
    "text",
    [
        "slice_file_name,fsID,start,end,salience,fold,classID,class\na.wav,5,40,44,1,1,3,owl\n"
        "b.wav,5,41,45,1,1,3,owl\nb.wav,5,41,45,1,1,4,jay",
        "filename\tevent_labels\na.wav\towl\nb.wav\towl,jay",
        "fname,label\na.wav,owl\nb.wav,owl\nb.wav,jay\nb.wav,jay",
        "clip,label\na.wav,owl\nb.wav,\"['owl', 'jay']\"",
    ],
)
def test_clip_table_has_row_for_each_tag(read_table, text):
    annotations = read_table(text)
    assert annotations.kind is AnnotationKind.TAGS
    tags = annotations.rows[["filename", "event_label"]].to_numpy().tolist()
    assert tags == [["a.wav", "owl"], ["b.wav", "owl"], ["b.wav", "jay"]]


@pytest.mark.parametrize(
    "text",
    ["1\t2\t\n", "1\t2\n", "a.wav,1,2\n", "start,end,notes\n1,2,far\n", f"{RAVEN}\n1\tS\t1\t1\t2\t0\t9\n"],
)
def test_unnamed_events_need_default_label(read_table, text):
    with pytest.raises(InputError, match="`default_label`"):
        read_table(text)
    assert list_labels(read_table(text, default_label="call")) == ["call"]


def test_same_filename_in_two_directories_is_two_recordings(read_table):
    text = "folder,file,start,end,label\nx,a.wav,1,2,owl\ny,a.wav,1,2,owl"
    assert list(read_table(text).recordings) == ["x/a.wav", "y/a.wav"]


@pytest.mark.parametrize(
    ("text", "parameter", "options"),
    [
        ("take,start,end,label\nx,1,2,owl\ny,3,4,owl", "filename_column", {"filename_column": "Take"}),
        ("a,b,start,end,label\nx.wav,z.wav,1,2,owl", "filename_column", {"filename_column": "a"}),
        (
            "recording,file,start,end,label\nmay,x.wav,1,2,owl\nmay,y.wav,3,4,owl",
            "filename_column",
            {"filename_column": "file"},
        ),
        ("file,a,b,label\nx,1,2,owl\nx,3,4,jay", "onset_column", {"onset_column": "a", "offset_column": "b"}),
        ("file,start,b,label\nx,1,2,owl", "offset_column", {"offset_column": "b"}),
        ("file,offset,duration,label\nx,1,1,owl", "onset_column", {"onset_column": "offset"}),
        (
            "fichier,début,fin,espèce\nx.wav,1,2,owl",
            "onset_column",
            {"onset_column": "début", "offset_column": "fin"},
        ),
        ("owl,x,1,2", "onset_column", {"onset_column": "3", "offset_column": "4", "filename_column": "2"}),
    ],
)
def test_error_names_option_that_settles_it(read_table, text, parameter, options):
    with pytest.raises(InputError, match=f"`{parameter}`") as error:
        read_table(text)
    assert not isinstance(error.value, UnknownFormatError)
    filename, *event = list_events(read_table(text, **options))[0]
    assert [filename.removesuffix(".wav"), *event] == ["x", 1, 2, "owl"]


def test_filename_column_none_reads_one_recording(read_table):
    text = "take,start,end,label\nx,1,2,owl\ny,3,4,owl"
    assert read_table(text, filename_column="none").rows["filename"].tolist() == ["", ""]


def test_onset_column_none_reads_clip_table(read_table):
    text = "file,label,rms,peak\na.wav,owl,0.1,0.5"
    with pytest.raises(InputError, match="'none' if each row labels a whole clip"):
        read_table(text)
    assert read_table(text, onset_column="none").kind is AnnotationKind.TAGS


def test_table_beside_its_audio_may_have_unknown_columns(read_table, tmp_path):
    (tmp_path / "a.flac").touch()
    assert len(read_table("take,start,end,label\nx,1,2,owl\ny,3,4,owl").events) == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("start,end,sound\n1,2,d/a.wav", "no label column"),
        ("1,2,a.wav", "not in a known layout"),
        ("recording,start,end,label\n0.5,1,2,owl", "not filenames"),
        ("1,0.5,1,owl\n2,3,4,owl", "not in a known layout"),
        ("0.5,1,0.75,owl", "not in a known layout"),
        ("1.5,800,2.5,3200,owl", "not in a known layout"),
        ("800,3200,1.5,2.5,owl", "not in a known layout"),
        ("0.500000000,440,owl", "not in a known layout"),
        ("file,time,label\na.wav,1.5,owl", "no onset column"),
        ("file,owl,jay\na.wav,0,1\nb.wav,1,0", "for each class"),
        (f"{FEW_SHOT},owl\na.wav,1,2,POS\na.wav,3,4,maybe", "line 3: 'MAYBE' is not POS"),
        (f"{RAVEN}\tFile Offset (s)\tSpecies\n1\tS\t1\t61\t62\t0\t9\t1\towl", "Begin File"),
        ("onset,offset,label\n1,200,1260,owl", "expected 3 fields"),
    ],
)
def test_doubtful_annotations_are_refused(read_table, text, cause):
    with pytest.raises(InputError, match=cause) as error:
        read_table(text)
    assert not isinstance(error.value, UnknownFormatError)


@pytest.mark.parametrize(
    "text",
    [
        "Recorded from 5 to 6 in the morning.\nWindy.",
        "Start, then wait\nuntil dawn, or longer",
        "a.wav was windy",
        "site,lat,lon\nnorth,7.1,51.2\nsouth,7.3,50.9",
        "north,51.2,7.1\nsouth,50.9,7.3",
        "site,start,end\nnorth,2026-05-01,2026-06-01",
        "date,temperature,humidity\n2026-05-01,12.5,80.1\n2026-05-02,13.5,70.2\n2026-05-03,9.5,75.0",
        "filename,duration,rate\na.wav,10.5,48000",
        "id,label\n0,owl\n1,jay",
    ],
)
def test_notes_and_metadata_are_unknown_format(read_table, text):
    with pytest.raises(UnknownFormatError):
        read_table(text)


@pytest.mark.parametrize(
    "name",
    [
        "a.BirdNET.results.csv",
        "a.BirdNET.results.kaleidoscope.csv",
        "a.BirdNET.selection.table.txt",
        "a.Band.Limited.Energy.Detector.selections.txt",
        "a_annotations.csv",
    ],
)
def test_tool_filenames_give_recording_stem(tmp_path, name):
    assert get_recording_stem(tmp_path / name) == "a"
