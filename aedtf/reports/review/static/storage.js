// Decisions in the browser's localStorage. Each has its own key, so that no tab overwrites another's.

/**
 * @typedef {boolean | string | null} Outcome True if accepted, false if rejected, the new label if
 *   relabeled, or null if undone.
 */

/**
 * @typedef {object} StoredDecision A stored format: later releases must read it.
 * @property {string} audioId The recording's content, from audio_ids.py.
 * @property {string} locationId The recording's file, from audio_ids.py.
 * @property {string} filename
 * @property {number} onset In seconds.
 * @property {number} offset In seconds.
 * @property {string} label The class that was reviewed.
 * @property {?number} score The detection's score, if it is known.
 * @property {Outcome} outcome
 * @property {number} modifiedMilliseconds Since the Unix epoch.
 * @property {Outcome[]} savedOutcomes Those of its outcomes that a review table is known to have had.
 */

const STORAGE_KEY_PREFIX = "aedtf-decision-";
const PROBE_STORAGE_KEY = "aedtf-probe";
const PROBE_VALUE_LENGTH = 256; // about that of one decision

/** @type {Map<string, StoredDecision>} By storage key, for all reports. It outlasts a storage failure. */
const storedDecisions = new Map();
const unwrittenKeys = new Set();
/** @type {Error | null} Why the last access to localStorage failed. */
let storageError = null;

function accessStorage(operation) {
  try {
    operation();
  } catch (error) {
    storageError = error;
  }
}

/** Returns undefined if the item is damaged. */
function parseStoredDecision(key, value) {
  try {
    const [audioId, filename, onset, offset, label] = JSON.parse(key.slice(STORAGE_KEY_PREFIX.length));
    const [outcome, modifiedMilliseconds, locationId, [...savedOutcomes], score = null] = JSON.parse(value);
    const fields = { audioId, locationId, filename, onset, offset, label, score };
    return { ...fields, outcome, modifiedMilliseconds, savedOutcomes };
  } catch {
    return undefined;
  }
}

/** Merges in what other tabs have stored, and writes back what localStorage lacks. */
function synchronizeStorage() {
  for (const key of storedDecisions.keys()) unwrittenKeys.add(key);
  storageError = null;
  accessStorage(() => {
    for (const key of Object.keys(localStorage)) {
      const stored =
        key.startsWith(STORAGE_KEY_PREFIX) && parseStoredDecision(key, localStorage.getItem(key));
      if (!stored || stored.modifiedMilliseconds < storedDecisions.get(key)?.modifiedMilliseconds) continue;
      storedDecisions.set(key, stored);
      unwrittenKeys.delete(key);
    }
    for (const key of unwrittenKeys) {
      // Another report's decisions are gone only if the user cleared them.
      if (!namesByAudioId.has(storedDecisions.get(key).audioId)) unwrittenKeys.delete(key);
    }
    flushStorage();
  });
}

/** Throws if localStorage is unavailable or full. */
function flushStorage() {
  for (const key of unwrittenKeys) {
    const { outcome, modifiedMilliseconds, locationId, savedOutcomes, score } = storedDecisions.get(key);
    const fields = [outcome, modifiedMilliseconds, locationId, savedOutcomes, score];
    localStorage.setItem(key, JSON.stringify(fields));
    unwrittenKeys.delete(key);
  }
}

/** Sets `storageError` if a decision could not be stored, so that the user knows before making one. */
function probeStorage() {
  accessStorage(() => {
    localStorage.setItem(PROBE_STORAGE_KEY, " ".repeat(PROBE_VALUE_LENGTH));
    localStorage.removeItem(PROBE_STORAGE_KEY);
  });
}

/** @param {StoredDecision[]} newDecisions */
function storeDecisions(newDecisions) {
  for (const decision of newDecisions) {
    const { audioId, filename, onset, offset, label } = decision;
    const key = STORAGE_KEY_PREFIX + JSON.stringify([audioId, filename, onset, offset, label]);
    storedDecisions.set(key, decision);
    unwrittenKeys.add(key);
  }
  if (!unwrittenKeys.size) return;
  storageError = null;
  accessStorage(flushStorage);
}

/** Returns what release 0.4.0 stored for this report, as pairs of an event and its outcome. */
function readEventIdDecisions() {
  try {
    const pairs = JSON.parse(localStorage.getItem(`aedtf-${document.documentElement.dataset.pageId}`)) ?? [];
    return pairs
      .filter(([id]) => events[id])
      .map(([id, label]) => [events[id], label === events[id].label || (label ?? false)]);
  } catch {
    return []; // `synchronizeStorage` reports unavailable storage
  }
}

function formatStorageWarning() {
  if (!storageError) return "";
  const cause = storageError.name === "QuotaExceededError" ? "full" : "unavailable";
  return `The browser's storage is ${cause}. Verdicts that you do not save are lost when this page closes.`;
}
