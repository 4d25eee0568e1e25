// The list of events that have previews, and the viewer of the selected one.

const KIND_ORDER = [EventKind.FALSE_ALARM, EventKind.MISSED, EventKind.UNEVALUATED, EventKind.CORRECT];
const BOX_ROW_HEIGHT_PIXELS = 21;
const MAX_FREQUENCY_TICK_COUNT = 6;
const TRUNCATION_TOLERANCE_SECONDS = 0.01;

/** @type {Map<SoundEvent, HTMLLIElement>} */
const listItems = new Map();
const audioPlayer = new Audio();
let listedEvents = [];
let selectedEvent = null;
/** False while the selection is the one that a decision or an undo left. */
let hasNavigated = true;

function formatKind(event) {
  return event.kind === EventKind.UNEVALUATED ? "" : event.kind;
}

function createListItem(event) {
  const playButton = createElement("button", "▶");
  playButton.type = "button";
  playButton.ariaLabel = "Play";
  const item = createElement("li");
  item.append(
    playButton,
    createElement("span", event.label, "event-label"),
    createElement("span", event.score.toFixed(2)),
    createElement("span", formatKind(event), `event-kind ${isError(event) ? "error" : "correct"}`),
    createElement("span", `${formatTime(event.onset, 0)} ${event.filename}`, "location"),
    createElement("span"), // the decision
  );
  item.onclick = ({ target, detail: clickCount }) => {
    // A double-click's first click on a timeline scrolls the list under the pointer.
    if (clickCount > 1 && event !== selectedEvent) return;
    navigateToEvent(event);
    if (target === playButton) togglePlayback();
  };
  listItems.set(event, item);
}

function renderDecision(event) {
  const element = listItems.get(event).lastChild;
  const text = formatDecision(event);
  if (element.textContent === text) return;
  element.textContent = text;
  element.className = text.startsWith("rejected") ? "rejected" : "accepted";
}

/** Sorts the most confident errors first: false alarms from the highest score, misses from the lowest. */
function compareListedEvents(a, b) {
  if (isSample) return a.id - b.id;
  if (a.kind !== b.kind) return KIND_ORDER.indexOf(a.kind) - KIND_ORDER.indexOf(b.kind);
  return a.kind === EventKind.MISSED ? a.score - b.score : b.score - a.score;
}

/** Lists the events that match `filter`, and keeps the selection if it is among them. */
function renderEventList(filter) {
  listedEvents = previewEvents.filter((event) => matchesFilter(event, filter)).sort(compareListedEvents);
  getElement("event-list").replaceChildren(...listedEvents.map((event) => listItems.get(event)));
  renderListCaption();
  getElement("review").hidden = !listedEvents.length;
  getElement("empty-message").hidden = listedEvents.length > 0;
  const firstEvent = (isSample && listedEvents.find((event) => !findDecision(event))) || listedEvents[0];
  selectEvent(listedEvents.includes(selectedEvent) ? selectedEvent : firstEvent);
}

function renderListCaption() {
  const scoreOrder = isAnnotated ? "the most confident errors first" : "the highest scores first";
  const order = isSample ? "in random order" : scoreOrder;
  const decidedCount = listedEvents.filter(findDecision).length;
  const progress = decidedCount ? `; ${decidedCount.toLocaleString("en")} reviewed` : "";
  setMessage("list-caption", `${formatCount(listedEvents.length, "event")}, ${order}${progress}`);
}

/** @param {SoundEvent | undefined} event An event with a preview, or undefined to clear the selection. */
function selectEvent(event) {
  audioPlayer.pause();
  listItems.get(selectedEvent)?.removeAttribute("aria-current");
  selectedEvent = event;
  if (!event) return;
  const item = listItems.get(event);
  item.setAttribute("aria-current", "true");
  // Not scrollIntoView, which would scroll the page too.
  const list = getElement("event-list");
  const minScrollTop = item.offsetTop + item.offsetHeight - list.clientHeight;
  list.scrollTop = Math.min(item.offsetTop, Math.max(list.scrollTop, minScrollTop));
  renderViewer(event);
}

/** Selects `event` at the user's request. */
function navigateToEvent(event) {
  if (event !== selectedEvent) hasNavigated = true;
  selectEvent(event);
}

function moveSelection(indexOffset) {
  const index = listedEvents.indexOf(selectedEvent) + indexOffset;
  navigateToEvent(listedEvents[clampValue(index, 0, listedEvents.length - 1)]);
}

function renderViewer(event) {
  const { startSeconds, endSeconds } = event.preview;
  const fields = [event.label, `score ${event.score.toFixed(2)}`, formatKind(event), formatDecision(event)];
  getElement("event-heading").textContent = fields.filter(Boolean).join(" · ");
  let location = `${event.filename}, ${formatTime(event.onset)} to ${formatTime(event.offset)}`;
  if (event.offset > endSeconds + TRUNCATION_TOLERANCE_SECONDS) location += ", of which this is the start";
  getElement("event-location").textContent = location;
  getElement("spectrogram-image").src = `data:image/jpeg;base64,${getPreviewMedia(event).image}`;
  getElement("start-time").textContent = formatTime(startSeconds);
  getElement("end-time").textContent = formatTime(endSeconds);
  renderEventBoxes(event);
  renderOverlappingDecisions(event);
}

/** Labels the spectrogram at multiples of 1, 2 or 5 times a power of ten. */
function renderFrequencyAxis() {
  const maxHz = pageData.max_frequency_hz;
  const minStepHz = maxHz / MAX_FREQUENCY_TICK_COUNT;
  const decadeHz = 10 ** Math.floor(Math.log10(minStepHz));
  const stepHz = decadeHz * [1, 2, 5, 10].find((factor) => factor * decadeHz >= minStepHz);
  for (let frequencyHz = 0; frequencyHz < maxHz - stepHz / 3; frequencyHz += stepHz) {
    const tick = createElement("span", stepHz < 1000 ? `${frequencyHz} Hz` : `${frequencyHz / 1000} kHz`);
    tick.style.bottom = `${(100 * frequencyHz) / maxHz}%`;
    getElement("frequency-axis").append(tick);
  }
}

function renderOverlappingDecisions(event) {
  const descriptions = findOverlappingDecisions(event)
    .filter((decision) => getTargetKey(decision) !== getTargetKey(event))
    .map((decision) => {
      const interval = `${formatTime(decision.onset)} to ${formatTime(decision.offset)}`;
      return `${decision.label} ${formatOutcome(decision)}, ${interval}`;
    });
  setMessage(
    "overlapping-decisions",
    descriptions.length ? `Verdicts here: ${descriptions.join("; ")}.` : "",
  );
}

/** Outlines `event` on its spectrogram, with the preview's detections above and reference events below. */
function renderEventBoxes(event) {
  const { startSeconds, endSeconds } = event.preview;
  const toPercentage = (seconds) =>
    (100 * (clampValue(seconds, startSeconds, endSeconds) - startSeconds)) / (endSeconds - startSeconds);
  const positionElement = (element, { onset, offset }) => {
    element.style.left = `${toPercentage(onset)}%`;
    element.style.right = `${100 - toPercentage(offset)}%`;
  };

  const outline = createElement("div", "", "outline");
  positionElement(outline, event);
  const visibleEvents = eventsByRecording[event.recordingIndex]
    .filter(({ onset, offset }) => onset < endSeconds && offset > startSeconds)
    .sort((a, b) => a.onset - b.onset);
  // Each box goes in the first row in which it overlaps no other.
  const rowEndSeconds = { top: [], bottom: [] };
  const boxes = [];
  for (const visibleEvent of visibleEvents) {
    const isReference = isReferenceEvent(visibleEvent);
    const side = isReference ? "bottom" : "top";
    let rowIndex = rowEndSeconds[side].findIndex((seconds) => seconds <= visibleEvent.onset);
    if (rowIndex < 0) rowIndex = rowEndSeconds[side].length;
    rowEndSeconds[side][rowIndex] = visibleEvent.offset;
    const box = createElement("div", visibleEvent.label, isReference ? "event-box reference" : "event-box");
    box.title = visibleEvent.label;
    box.style[side] = `${2 + BOX_ROW_HEIGHT_PIXELS * rowIndex}px`;
    positionElement(box, visibleEvent);
    boxes.push(box);
  }
  getElement("event-boxes").replaceChildren(outline, ...boxes);
}

function togglePlayback() {
  if (!selectedEvent) return;
  if (!audioPlayer.paused) {
    audioPlayer.pause();
    return;
  }
  audioPlayer.src = `data:audio/mpeg;base64,${getPreviewMedia(selectedEvent).audio}`;
  // The promise rejects if the selection changes before playback starts.
  audioPlayer.play().then(updatePlaybackCursor, () => {});
}

function updatePlaybackCursor() {
  const cursor = getElement("playback-cursor");
  cursor.hidden = audioPlayer.paused;
  cursor.style.left = `${(100 * audioPlayer.currentTime) / audioPlayer.duration}%`;
  if (!audioPlayer.paused) requestAnimationFrame(updatePlaybackCursor);
}
