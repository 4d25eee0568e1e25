// Converting between decisions and the rows of review.tsv.

const REVIEW_COLUMNS = ["filename", "onset", "offset", "event_label", "verdict", "score"];
const FORMULA_PATTERN = new RegExp(`^${pageData.formula_pattern}`);

/**
 * Returns the rows by target key. A relabeling has a rejected row and an accepted row. Where two decisions
 * give one row, the later holds, because training refuses a row that is both accepted and rejected.
 *
 * @param {Decision[]} sortedDecisions From the oldest to the newest.
 */
function buildReviewRows(sortedDecisions) {
  const rows = new Map();
  for (const { filename, onset, offset, label, outcome, score } of sortedDecisions) {
    const addRow = (row) => rows.set(getTargetKey(row), row);
    addRow({ filename, onset, offset, label, score, isAccepted: outcome === true });
    if (isRelabeling(outcome)) addRow({ filename, onset, offset, label: outcome, isAccepted: true });
  }
  return rows;
}

/**
 * Inverts `buildReviewRows` for a `SavedTable` of saved_decisions.py.
 *
 * @param {(target: Target) => StoredDecision[]} findStored
 * @returns {Decision[]}
 */
function parseSavedTable({ rows, modified_milliseconds: modifiedMilliseconds }, findStored) {
  const tableDecisions = [];
  for (const [filename, onset, offset, label, outcome, score] of rows) {
    const target = { filename, onset, offset, label, score };
    const decision = { ...target, outcome, modifiedMilliseconds, savedOutcomes: [] };
    const previous = tableDecisions.at(-1);
    const followsRejection =
      outcome &&
      previous?.outcome === false &&
      getTargetKey({ ...previous, label }) === getTargetKey(decision);
    // Such a pair of rows may also be two decisions, on two events with one interval.
    const isSeparateEvent = previewEventsByKey.has(getTargetKey(decision)) || findStored(decision).length > 0;
    const wasRelabeled = () => findStored(previous).some((stored) => stored.savedOutcomes.includes(label));
    if (followsRejection && (!isSeparateEvent || wasRelabeled())) previous.outcome = label;
    else tableDecisions.push(decision);
  }
  return tableDecisions;
}

/**
 * Returns the newest decision on each target in the saved review tables.
 *
 * A table has only filenames. If this browser saved a decision, it knows the audio too: the decision then
 * follows a file that was moved, and is `mismatched` if other audio has taken the filename.
 *
 * @returns {{matched: Decision[], mismatched: Decision[]}}
 */
function readSavedDecisions() {
  const { tables } = pageData.saved_decisions;
  const storedByKey = Map.groupBy(tables.length ? storedDecisions.values() : [], getTargetKey);
  const findStored = (target) => storedByKey.get(getTargetKey(target)) ?? [];
  const matched = new Map();
  const mismatched = new Map();
  for (const saved of tables.flatMap((table) => parseSavedTable(table, findStored))) {
    const origins = findStored(saved).filter(({ savedOutcomes }) => savedOutcomes.includes(saved.outcome));
    const isOnNamedAudio = findStored(saved).some((stored) => resolveFilename(stored) === saved.filename);
    const movedFilename = isOnNamedAudio ? undefined : origins.map(resolveFilename).find(Boolean);
    const isMismatched =
      origins.length > 0 && !isOnNamedAudio && !movedFilename && recordingIndices.has(saved.filename);
    const decision = { ...saved, filename: movedFilename ?? saved.filename };
    (isMismatched ? mismatched : matched).set(getTargetKey(decision), decision);
  }
  return { matched: [...matched.values()], mismatched: [...mismatched.values()] };
}

/** Escapes what a spreadsheet would evaluate as a formula, and quotes delimiters. */
function formatTsvCell(value) {
  const text = FORMULA_PATTERN.test(value) ? `'${value}` : String(value);
  return /["\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function compareReviewRows(a, b) {
  if (a.filename !== b.filename) return a.filename < b.filename ? -1 : 1;
  return a.onset - b.onset || a.offset - b.offset;
}

/** Returns the score of this page's detection, or else the one that was reviewed. Other rows have none. */
function getRowScore(row) {
  const event = previewEventsByKey.get(getTargetKey(row));
  return (event && isDetection(event) ? event.score : row.score) ?? "";
}

function formatReviewTable() {
  const rows = [REVIEW_COLUMNS];
  for (const row of [...reviewRows.values()].sort(compareReviewRows)) {
    const { filename, onset, offset, label, isAccepted } = row;
    rows.push([filename, onset, offset, label, isAccepted ? "accepted" : "rejected", getRowScore(row)]);
  }
  return rows.map((row) => `${row.map(formatTsvCell).join("\t")}\n`).join("");
}

/** Downloads every decision, including other tabs' and those on events that this page does not list. */
function downloadDecisions() {
  synchronizeStorage();
  mergeDecisions();
  if (!decisions.length) return;
  const link = createElement("a");
  link.href = URL.createObjectURL(new Blob([formatReviewTable()], { type: "text/tab-separated-values" }));
  link.download = "review.tsv";
  link.click();
  hasUnsavedDecisions = false;
  const newlySaved = decisions.filter(
    ({ stored }) => stored && !stored.savedOutcomes.includes(stored.outcome),
  );
  storeDecisions(
    newlySaved.map(({ stored }) => ({ ...stored, savedOutcomes: [...stored.savedOutcomes, stored.outcome] })),
  );
  mergeDecisions();
}
