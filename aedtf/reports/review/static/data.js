// The page's events, from the JSON of page_data.py, and the filter on them.

/**
 * @typedef {object} SoundEvent
 * @property {number} id Its index in `events`.
 * @property {number} recordingIndex Its index in `pageData.recording_names`.
 * @property {string} filename
 * @property {number} onset In seconds.
 * @property {number} offset In seconds.
 * @property {string} label
 * @property {number} score
 * @property {string} kind A value of `EventKind`.
 * @property {{startSeconds: number, endSeconds: number}} [preview] The interval of its embedded media.
 */

/**
 * @typedef {object} EventFilter
 * @property {string} label Empty for all classes.
 * @property {string} kind Empty for all kinds.
 * @property {number} minScore
 */

/** The same values as `EventKind` in data.py. */
const EventKind = Object.freeze({
  UNEVALUATED: "found",
  CORRECT: "right",
  FALSE_ALARM: "false alarm",
  MISSED: "missed",
  REFERENCE: "true",
});

const pageData = JSON.parse(getElement("page-data").textContent);
const isAnnotated = Boolean(pageData.metrics) || pageData.metrics_warnings.length > 0;
/** True if the events with previews are a random sample, whose order is that of their IDs. */
const isSample = pageData.sample_count !== null;
const recordingIndices = new Map(pageData.recording_names.map((name, index) => [name, index]));
const namesByAudioId = Map.groupBy(pageData.recording_names, (_, index) => pageData.audio_ids[index]);

/** @type {SoundEvent[]} */
const events = pageData.events.onset.map((onset, id) => ({
  id,
  recordingIndex: pageData.events.recording[id],
  filename: pageData.recording_names[pageData.events.recording[id]],
  onset,
  offset: pageData.events.offset[id],
  label: pageData.labels[pageData.events.label[id]],
  score: pageData.events.score[id],
  kind: pageData.event_kinds[pageData.events.kind[id]],
}));

const previewEvents = [];
for (const [id, startSeconds, endSeconds, score] of JSON.parse(getElement("previews").textContent)) {
  Object.assign(events[id], { score, preview: { startSeconds, endSeconds } });
  previewEvents.push(events[id]);
}

const eventsByRecording = pageData.recording_names.map(() => []);
for (const event of events) eventsByRecording[event.recordingIndex].push(event);

function isReferenceEvent(event) {
  return event.kind === EventKind.REFERENCE || event.kind === EventKind.MISSED;
}

function isDetection(event) {
  return !isReferenceEvent(event);
}

function isError(event) {
  return event.kind === EventKind.FALSE_ALARM || event.kind === EventKind.MISSED;
}

/** Returns the Base64 MP3 and JPEG of an event that has a preview. */
function getPreviewMedia(event) {
  const [audio, image] = getElement(`media-${event.id}`).textContent.split(" ");
  return { audio, image };
}

/** @returns {EventFilter} The values of the filter controls. */
function readFilter() {
  return {
    label: getElement("class-filter").value,
    kind: getElement("kind-filter").value,
    minScore: Number(getElement("score-filter").value),
  };
}

/**
 * @param {SoundEvent} event
 * @param {EventFilter} filter
 */
function matchesFilter(event, { label, kind, minScore }) {
  if (label && event.label !== label) return false;
  if (kind && event.kind !== kind) return false;
  // A reference event's score measures the model, not the annotation, so it never hides the event.
  return isReferenceEvent(event) || event.score >= minScore;
}
