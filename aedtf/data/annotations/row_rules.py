"""The conventions by which some dialects' rows are not one event each."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Sequence

from aedtf.config.options import Reading
from aedtf.data.annotations.headings import METADATA_KEY_PATTERN, ROLE_KEYS, get_heading_key
from aedtf.data.annotations.intervals import UNCERTAIN_MARKER
from aedtf.data.annotations.table import Layout, Table
from aedtf.data.annotations.tiers import select_tiers
from aedtf.data.annotations.values import MISSING_VALUES
from aedtf.data.diagnostics import Diagnostics
from aedtf.errors import format_parameter

# Returns the table to parse, and may update the layout.
RowRule = Callable[[Table, Layout, Reading, Diagnostics], Table]

FEW_SHOT_VALUES = frozenset({"POS", "NEG", "UNK"})
MAX_FEW_SHOT_SPELLING_COUNT = 20
FEW_SHOT_QUERY_HEADING = "Q"  # the one class of a validation file, which has no name
PRESENT_VALUES = frozenset({"present", "true", "yes", "y", "1", "1.0"})
ABSENT_VALUES = frozenset({"not_present", "absent", "false", "no", "n", "0", "0.0"})
ELAN_TIME_HEADING_PATTERN = re.compile(r" - (hh:mm:ss\.ms|ss\.msec|msec|PAL|PAL-50fps|NTSC)$")
UNNAMED_TIER_PATTERN = re.compile(r"(?i)(default|tier|segments?|events?|labels?|annotations?)?[ _-]?\d*")


def clear_birdnet_placeholders(table: Table, layout: Layout, reading: Reading, _: Diagnostics) -> Table:
    """BirdNET writes the row `nocall`, from 0 to 3 s, for a recording with no detection."""
    if "label" in layout.indices_by_role:
        labels = table.columns[layout.indices_by_role["label"]]
        layout.background_indices |= {index for index, label in enumerate(labels) if label == "nocall"}
    return table


def clear_das_declarations(table: Table, layout: Layout, reading: Reading, _: Diagnostics) -> Table:
    """DAS lists a class that has no events as a row without times."""
    roles = layout.indices_by_role
    time_columns = [table.columns[roles[role]] for role in ("onset", "offset") if role in roles]
    for index, times in enumerate(zip(*time_columns, strict=True)):
        if MISSING_VALUES.issuperset(times):
            layout.background_indices.add(index)
    return table


def clear_absent_events(table: Table, layout: Layout) -> None:
    """A row that says NOT_PRESENT, as in AudioSet's framed labels, is not an event."""
    cells = table.columns[layout.indices_by_role["presence"]] if "presence" in layout.indices_by_role else ()
    if ABSENT_VALUES.isdisjoint(map(str.lower, cells)):
        return
    for index, cell in enumerate(cells):
        if cell.lower() in ABSENT_VALUES:
            layout.background_indices.add(index)
        elif cell and cell.lower() not in PRESENT_VALUES:
            table.errors_by_line[table.line_numbers[index]] = f"{cell!r} is neither PRESENT nor NOT_PRESENT"


def fill_manual_labels(table: Table, layout: Layout, reading: Reading, diagnostics: Diagnostics) -> Table:
    """Kaleidoscope's MANUAL ID overrides the automatic label, and is empty in the other rows."""
    roles = layout.indices_by_role
    if reading.label_column or "label" not in roles or "automatic_label" not in roles:
        return table
    manual_index, automatic_index = roles["label"], roles["automatic_label"]
    if manual_index == automatic_index:
        return table
    manual_labels, automatic_labels = table.columns[manual_index], table.columns[automatic_index]
    manual_heading, automatic_heading = table.headings[manual_index], table.headings[automatic_index]
    layout.label_source = f"{manual_heading!r} or else {automatic_heading!r}"
    if "" in manual_labels and any(manual_labels):
        diagnostics.add_warning(
            f"{table.path}: {manual_labels.count(''):,} rows have no {manual_heading}, and take their "
            f"{automatic_heading}; to read one column only, give {format_parameter('label_column')}"
        )
    pairs = zip(manual_labels, automatic_labels, strict=True)
    return table.replace_column(manual_index, [manual or automatic for manual, automatic in pairs])


def find_class_columns(table: Table, indices: Sequence[int]) -> list[int]:
    """Return the columns among `indices` in which at least half of the distinct cells are POS, NEG or UNK."""
    class_indices = []
    for index in indices:
        values = table.collect_values(index)
        is_categorical = 0 < len(values) <= MAX_FEW_SHOT_SPELLING_COUNT
        if is_categorical and 2 * sum(value.upper() in FEW_SHOT_VALUES for value in values) >= len(values):
            class_indices.append(index)
    return class_indices


def expand_class_columns(table: Table, layout: Layout, reading: Reading, indices: Sequence[int]) -> Table:
    """Give a DCASE few-shot table a row for each POS among the class columns `indices`."""
    class_names = [table.headings[index] for index in indices]
    layout.name = "DCASE few-shot"
    layout.label_source = f"POS in {', '.join(map(repr, class_names))}"
    layout.indices_by_role["label"] = indices[0]
    if class_names == [FEW_SHOT_QUERY_HEADING] and reading.default_label:
        class_names = [reading.default_label]
    row_indices: list[int] = []
    labels: list[str] = []
    class_columns = [map(str.upper, table.columns[index]) for index in indices]
    for row_index, cells in enumerate(zip(*class_columns, strict=True)):
        for cell in set(cells) - FEW_SHOT_VALUES - {""}:
            table.errors_by_line[table.line_numbers[row_index]] = f"{cell!r} is not POS, NEG or UNK"
        row_labels = [name for name, cell in zip(class_names, cells, strict=True) if cell == "POS"]
        # The marker applies to all classes, so beside a POS it would hide that event.
        if not row_labels and "UNK" in cells:
            row_labels = [UNCERTAIN_MARKER]
        if not row_labels:
            layout.background_indices.add(len(labels))
        for label in row_labels or [""]:
            row_indices.append(row_index)
            labels.append(label)
    return table.select_rows(row_indices).replace_column(indices[0], labels)


def select_elan_tiers(table: Table, layout: Layout, reading: Reading, _: Diagnostics) -> Table:
    """Keep the rows of the selected tiers. An export has a column of tier names, or one for each tier."""
    roles = layout.indices_by_role
    if "filename" in roles:  # an export of several documents names each one
        names = [name.removesuffix(".eaf") for name in table.columns[roles["filename"]]]
        table = table.replace_column(roles["filename"], names)
    candidates = [index for index in layout.list_unassigned(table) if _is_tier_column(table, index)]
    if "tier" in roles:
        roles.setdefault("label", candidates[-1] if candidates else roles["tier"])
        return _select_tier_rows(table, layout, reading)
    if "label" in roles:
        candidates = sorted([*candidates, roles["label"]])
    indices_by_tier = {table.headings[index]: index for index in candidates}
    filled_tiers = [tier for tier, index in indices_by_tier.items() if any(table.columns[index])]
    tiers = select_tiers(table.path, "tier", indices_by_tier, filled_tiers, reading.label_column)
    if not tiers:
        return table
    row_indices = []
    labels = []
    for row_index in range(len(table.line_numbers)):
        cells = {tier: table.columns[index][row_index] for tier, index in indices_by_tier.items()}
        row_labels = [cells[tier] for tier in tiers if cells[tier]] if any(cells.values()) else [""]
        row_indices += [row_index] * len(row_labels)
        labels += row_labels
    roles["label"] = indices_by_tier[tiers[0]]
    layout.label_source = ", ".join(map(repr, tiers))
    return table.select_rows(row_indices).replace_column(roles["label"], labels)


def join_directories(table: Table, layout: Layout) -> Table:
    """Prefix each filename with its subdirectory, and with its directory if a filename is in several."""
    roles = layout.indices_by_role
    if "filename" not in roles:
        return table
    for role in filter(roles.__contains__, ("subdirectory", "directory")):
        pairs = list(zip(table.columns[roles[role]], table.columns[roles["filename"]], strict=True))
        is_required = len(set(pairs)) > len(set(table.columns[roles["filename"]]))
        if is_required or role == "subdirectory":
            paths = [name and posixpath.join(directory, name) for directory, name in pairs]
            table = table.replace_column(roles["filename"], paths)
    return table


def _is_tier_column(table: Table, index: int) -> bool:
    key = get_heading_key(table.headings[index])
    is_time_or_file = key in ROLE_KEYS or key.startswith(("begintime", "endtime", "duration"))
    is_time_or_file |= bool(ELAN_TIME_HEADING_PATTERN.search(table.headings[index]))
    return not (is_time_or_file or METADATA_KEY_PATTERN.fullmatch(key) or key == "participant")


def _select_tier_rows(table: Table, layout: Layout, reading: Reading) -> Table:
    """In a tier whose annotations are all empty, the tier's name is the class."""
    roles = layout.indices_by_role
    row_tiers = table.columns[roles["tier"]]
    values = table.columns[roles["label"]] if roles["label"] != roles["tier"] else [""] * len(row_tiers)
    values_by_tier = defaultdict(set)
    for tier, value in zip(row_tiers, values, strict=True):
        values_by_tier[tier].add(value)
    tiers = sorted(values_by_tier)
    class_tiers = {
        tier for tier in tiers if values_by_tier[tier] == {""} and not UNNAMED_TIER_PATTERN.fullmatch(tier)
    }
    if reading.default_label and len(tiers) == 1:
        class_tiers = set()
    if reading.label_column or len(class_tiers) < len(tiers):
        tiers = select_tiers(table.path, "tier", tiers, tiers, reading.label_column)
    layout.label_source = f"tier {', '.join(map(repr, tiers))}"
    labels = [tier if tier in class_tiers else value for tier, value in zip(row_tiers, values, strict=True)]
    row_indices = [index for index, tier in enumerate(row_tiers) if tier in tiers]
    return table.replace_column(roles["label"], labels).select_rows(row_indices)
