// The decisions on this page's audio, merged from the browser's storage and the saved review tables.

/**
 * @typedef {object} Target One class in one interval of a recording. A `SoundEvent` is one.
 * @property {string} filename
 * @property {number} onset In seconds.
 * @property {number} offset In seconds.
 * @property {string} label
 * @property {?number} [score]
 */

/**
 * @typedef {Target & {outcome: Outcome, modifiedMilliseconds: number, savedOutcomes: Outcome[],
 *   stored?: StoredDecision}} Decision It has `stored` unless it is from a review table.
 */

// Above this intersection over union, a decision of an earlier report is taken to be on the same event.
const MIN_SAME_EVENT_OVERLAP = 0.5;

const previewEventsByKey = new Map(previewEvents.map((event) => [getTargetKey(event), event]));
const omittedLocationIds = new Set(pageData.saved_decisions.omitted_location_ids);

/** @type {Map<string, Decision>} By target key, including undone ones. */
let decisionsByKey = new Map();
/** @type {Decision[]} Those that are not undone, from the oldest to the newest. */
let decisions = [];
/** @type {Map<string, Decision[]>} */
let decisionsByFilename = new Map();
/** @type {Map<string, Target & {isAccepted: boolean}>} The rows of review.tsv, by target key. */
let reviewRows = new Map();
/** @type {Decision[]} Saved decisions that this browser made on other audio of the same filename. */
let mismatchedDecisions = [];
let hasUnsavedDecisions = false;

/** The same as `get_label_key` in labels.py: case is ignored, except in a single letter. */
function getLabelKey(label) {
  const normalized = label.normalize();
  return normalized.length === 1 ? normalized : normalized.toLowerCase();
}

/** @param {Target} target */
function getTargetKey({ filename, onset, offset, label }) {
  return JSON.stringify([filename, onset, offset, getLabelKey(label)]);
}

function isRelabeling(outcome) {
  return typeof outcome === "string";
}

/** Returns the name under which this page saves a `StoredDecision`, or undefined if it is on other audio. */
function resolveFilename({ audioId, locationId, filename }) {
  if (omittedLocationIds.has(locationId)) return filename;
  const names = namesByAudioId.get(audioId) ?? []; // several if the page has copies of one file
  const getBasename = (name) => name.split("/").at(-1);
  if (names.includes(filename)) return filename;
  return names.find((name) => getBasename(name) === getBasename(filename)) ?? names[0];
}

/**
 * Returns whether a review table's decision takes precedence over the browser's. It does if it is newer and
 * the browser has not seen it, as after an edit in a spreadsheet. Its time alone would not show that, because
 * copying an old table renews its time.
 */
function overridesStoredDecision(saved, stored) {
  if (stored.savedOutcomes.includes(saved.outcome) || stored.outcome === saved.outcome) return false;
  return stored.outcome === null || saved.modifiedMilliseconds > stored.modifiedMilliseconds;
}

/** Recomputes `decisions` and its indices. */
function mergeDecisions() {
  decisionsByKey = new Map();
  for (const stored of storedDecisions.values()) {
    const decision = { ...stored, filename: resolveFilename(stored), stored };
    if (!decision.filename) continue;
    const key = getTargetKey(decision);
    const isSuperseded = decisionsByKey.get(key)?.modifiedMilliseconds > decision.modifiedMilliseconds;
    if (!isSuperseded) decisionsByKey.set(key, decision);
  }
  const { matched, mismatched } = readSavedDecisions();
  for (const saved of matched) {
    const key = getTargetKey(saved);
    const current = decisionsByKey.get(key);
    const winner = !current || overridesStoredDecision(saved, current) ? saved : current;
    const savedOutcomes = [...new Set([...(current?.savedOutcomes ?? []), saved.outcome])];
    decisionsByKey.set(key, { ...winner, savedOutcomes, score: winner.score ?? saved.score });
  }
  mismatchedDecisions = mismatched.filter((saved) => !decisionsByKey.has(getTargetKey(saved)));
  decisions = [...decisionsByKey.values()].filter(({ outcome }) => outcome !== null);
  decisions.sort((a, b) => a.modifiedMilliseconds - b.modifiedMilliseconds);
  decisionsByFilename = Map.groupBy(decisions, ({ filename }) => filename);
  reviewRows = buildReviewRows(decisions);
}

/** @param {Array<[Target, Outcome]>} changes Each target must be in one of the page's recordings. */
function setOutcomes(changes) {
  if (!changes.length) return;
  // The order of decisions must not depend on a clock that is set back.
  let modifiedMilliseconds = Date.now();
  for (const decision of decisionsByKey.values()) {
    modifiedMilliseconds = Math.max(modifiedMilliseconds, decision.modifiedMilliseconds + 1);
  }
  storeDecisions(
    changes.map(([target, outcome]) => {
      const { filename, onset, offset, label } = target;
      const recordingIndex = recordingIndices.get(filename);
      return {
        audioId: pageData.audio_ids[recordingIndex],
        locationId: pageData.location_ids[recordingIndex],
        filename,
        onset,
        offset,
        label,
        score: isReferenceEvent(target) ? null : (target.score ?? null),
        outcome,
        modifiedMilliseconds,
        savedOutcomes: decisionsByKey.get(getTargetKey(target))?.savedOutcomes ?? [],
      };
    }),
  );
  mergeDecisions();
}

function getOutcome(target) {
  return decisionsByKey.get(getTargetKey(target))?.outcome ?? null;
}

/** Returns the decisions of any class whose intervals intersect that of `event`. */
function findOverlappingDecisions(event) {
  const recordingDecisions = decisionsByFilename.get(event.filename) ?? [];
  return recordingDecisions.filter(({ onset, offset }) => onset < event.offset && offset > event.onset);
}

/** Returns the decisions of any class on nearly the interval of `event`, except those on listed events. */
function findEarlierDecisions(event) {
  return findOverlappingDecisions(event).filter((decision) => {
    const intersection = Math.min(decision.offset, event.offset) - Math.max(decision.onset, event.onset);
    const union = Math.max(decision.offset, event.offset) - Math.min(decision.onset, event.onset);
    return intersection > MIN_SAME_EVENT_OVERLAP * union && !previewEventsByKey.has(getTargetKey(decision));
  });
}

/** Returns the decision on `event`, or else the newest on that event in an earlier report, or undefined. */
function findDecision(event) {
  if (getOutcome(event) !== null) return decisionsByKey.get(getTargetKey(event));
  return findEarlierDecisions(event).findLast(({ label }) => getLabelKey(label) === getLabelKey(event.label));
}

/** Returns the changes that give `event` this outcome, and retract contradicting earlier decisions. */
function planChanges(event, outcome) {
  const changes = [[event, outcome]];
  const isEventLabel = (label) => getLabelKey(label) === getLabelKey(event.label);
  for (const earlier of findEarlierDecisions(event)) {
    if (isEventLabel(earlier.label) && earlier.outcome !== outcome) changes.push([earlier, null]);
    const confirmsEvent = isRelabeling(earlier.outcome) && isEventLabel(earlier.outcome);
    if (confirmsEvent && outcome !== true) changes.push([earlier, false]);
  }
  return changes;
}

/** Returns "accepted", "rejected" or "→ LABEL", as the rows of review.tsv have it. */
function formatOutcome(decision) {
  const isAccepted = (label) => reviewRows.get(getTargetKey({ ...decision, label })).isAccepted;
  if (isAccepted(decision.label)) return "accepted";
  return isRelabeling(decision.outcome) && isAccepted(decision.outcome)
    ? `→ ${decision.outcome}`
    : "rejected";
}

function formatDecision(event) {
  const decision = findDecision(event);
  if (!decision) return "";
  const isExact = decision.onset === event.onset && decision.offset === event.offset;
  return formatOutcome(decision) + (isExact ? "" : " earlier");
}

function loadDecisions() {
  synchronizeStorage();
  probeStorage();
  mergeDecisions();
  const isUnknown = ([event]) => !decisionsByKey.get(getTargetKey(event))?.audioId;
  setOutcomes(readEventIdDecisions().filter(isUnknown));
}
