// The entry point: the header, the controls and the first rendering.

// The second click of a double-click would apply these to another event.
const SINGLE_CLICK_ACTIONS = {
  accept: () => decideSelectedEvent(true),
  reject: () => decideSelectedEvent(false),
  undo: undoDecision,
  save: saveDecisions,
  adopt: adoptMismatchedDecisions,
};
const BUTTON_ACTIONS = { ...SINGLE_CLICK_ACTIONS, play: togglePlayback, "show-more": showMoreTimelines };
const KEY_ACTIONS = {
  " ": BUTTON_ACTIONS.play,
  a: BUTTON_ACTIONS.accept,
  r: BUTTON_ACTIONS.reject,
  u: BUTTON_ACTIONS.undo,
  l: () => getElement("new-label").focus(),
  j: () => moveSelection(1),
  k: () => moveSelection(-1),
  ArrowRight: () => moveSelection(1),
  ArrowLeft: () => moveSelection(-1),
};
const REPEATABLE_KEYS = new Set(["j", "k", "ArrowRight", "ArrowLeft"]);

/** The key of the last key press, if that was a shortcut. */
let pressedShortcutKey = null;

function formatSummary() {
  const totalSeconds = sumValues(pageData.durations_seconds);
  const duration =
    totalSeconds < SECONDS_PER_HOUR
      ? `${(totalSeconds / 60).toFixed(1)} minutes`
      : `${(totalSeconds / SECONDS_PER_HOUR).toFixed(1)} hours`;
  const detections = formatCount(events.filter(isDetection).length, "detection");
  const recordings = formatCount(pageData.recording_names.length, "recording");
  return `${detections} in ${recordings}, ${duration}.`;
}

/** Returns a sentence for each way in which the page omits or alters data. */
function formatLimits() {
  const sentences = [];
  if (events.length < pageData.total_event_count) {
    const total = formatCount(pageData.total_event_count, "event");
    sentences.push(`The counts and timelines are of a sample, from ${total} in all.`);
  }
  const reviewableCount = events.filter((event) => event.kind !== EventKind.REFERENCE).length;
  if (!isSample && previewEvents.length < reviewableCount) {
    const examples = formatCount(previewEvents.length, "example");
    const errors = isAnnotated ? "the most confident errors and " : "";
    sentences.push(
      `To keep the page small, only ${examples} have audio and spectrograms: ` +
        `for each class, ${errors}detections from the whole range of scores.`,
    );
  }
  if (pageData.slowdown_factor > 1) {
    sentences.push(`Audio plays ${pageData.slowdown_factor} times slower than real time.`);
  }
  return sentences.join(" ");
}

function renderHeader() {
  document.title = pageData.title;
  getElement("title").textContent = pageData.title;
  getElement("summary").textContent = formatSummary();
  getElement("limits").textContent = formatLimits();
  setMessage("review-warnings", pageData.saved_decisions.warnings.join(" "));
  const { failures } = pageData;
  getElement("failures").hidden = !failures.length;
  getElement("failure-summary").textContent =
    `${formatCount(failures.length, "recording")} could not be read`;
  for (const failure of failures) getElement("failure-list").append(createElement("li", failure));
}

function renderCaptions() {
  getElement("kind-legend").hidden = !isAnnotated;
  getElement("sample-instructions").hidden = !isSample;
  getElement("viewer-legend").hidden = !isAnnotated;
  getElement("timeline-legend").hidden = !isAnnotated;
  getElement("metrics").hidden = !isAnnotated;
  setMessage("metrics-warnings", pageData.metrics_warnings.join(" "));
}

function renderOptions() {
  for (const label of pageData.labels) {
    getElement("class-filter").append(new Option(label, label));
    getElement("label-suggestions").append(new Option(label, label));
  }
  for (const kind of new Set(previewEvents.map((event) => event.kind))) {
    getElement("kind-filter").append(new Option(kind));
  }
  const labelLength = Math.max(0, ...previewEvents.map((event) => event.label.length));
  getElement("event-list").style.setProperty("--label-length", labelLength);
  getElement("kind-filter-label").hidden = !isAnnotated;
}

function applyFilter() {
  const filter = readFilter();
  getElement("min-score").value = filter.minScore.toFixed(2);
  renderEventList(filter);
  renderActivity(filter);
  renderTimelines(filter);
}

function handleKeyDown(keyboardEvent) {
  const { target, key, repeat, ctrlKey, metaKey, altKey } = keyboardEvent;
  if (!repeat) pressedShortcutKey = null;
  if (key === "Escape") target.blur();
  // A held Enter would click the focused button again, and a held `l` would type into the field it focuses.
  const isHeld = repeat && (key === "Enter" || key === pressedShortcutKey) && !REPEATABLE_KEYS.has(key);
  if (isHeld) keyboardEvent.preventDefault();
  if (target.closest("input, select") || ctrlKey || metaKey || altKey || !KEY_ACTIONS[key]) return;
  keyboardEvent.preventDefault();
  if (repeat && !REPEATABLE_KEYS.has(key)) return;
  pressedShortcutKey = key;
  if (key === " ") target.blur(); // otherwise a focused button is activated too
  KEY_ACTIONS[key]();
}

/** Returns the page's spelling of `text` if it is a known label. */
function canonicalizeLabel(text) {
  const labels = [...pageData.labels, ...decisions.map(({ outcome }) => outcome).filter(isRelabeling)];
  if (labels.includes(text)) return text;
  return labels.find((label) => getLabelKey(label) === getLabelKey(text)) ?? text;
}

function handleRelabelSubmit(submitEvent) {
  submitEvent.preventDefault();
  const input = getElement("new-label");
  const text = input.value.normalize().trim().replace(/\s+/g, " ");
  if (!text) {
    input.focus();
    return;
  }
  getElement("relabel").reset();
  document.activeElement.blur();
  const isEventLabel = selectedEvent && getLabelKey(text) === getLabelKey(selectedEvent.label);
  decideSelectedEvent(isEventLabel || canonicalizeLabel(text));
}

function registerHandlers() {
  for (const [id, action] of Object.entries(BUTTON_ACTIONS)) {
    getElement(id).onclick = ({ detail: clickCount }) => {
      if (clickCount < 2 || !SINGLE_CLICK_ACTIONS[id]) action();
    };
  }
  document.onkeydown = handleKeyDown;
  getElement("relabel").onsubmit = handleRelabelSubmit;
  getElement("filters").oninput = applyFilter;
  getElement("filters").onsubmit = (submitEvent) => submitEvent.preventDefault(); // it would reload the page
  getElement("recording-search").oninput = () => renderTimelines(readFilter());
  window.onresize = () => renderTimelines(readFilter());
  window.onstorage = ({ key }) => {
    if (key === null || key.startsWith(STORAGE_KEY_PREFIX)) scheduleRefresh();
  };
  window.onfocus = refreshDecisions;
  window.onbeforeunload = (unloadEvent) => {
    if (hasUnsavedDecisions) unloadEvent.preventDefault();
  };
}

registerHandlers();
renderHeader();
renderCaptions();
renderFrequencyAxis();
renderOptions();
previewEvents.forEach(createListItem);
loadDecisions();
renderDecisions();
if (pageData.metrics) renderMetrics(pageData.metrics);
applyFilter();
