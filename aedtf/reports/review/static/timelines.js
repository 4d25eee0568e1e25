// A timeline for each recording, with a row for each class.

const TIMELINE_BATCH_SIZE = 20;
const TIMELINE_ROW_HEIGHT_PIXELS = 16;
const MAX_TIMELINE_ROW_COUNT = 60; // further classes share rows
const MAX_LABEL_WIDTH_PIXELS = 130;
const TIME_TICKS = [
  { fraction: 0, textAlign: "left" },
  { fraction: 0.5, textAlign: "center" },
  { fraction: 1, textAlign: "right" },
];

let maxTimelineCount = TIMELINE_BATCH_SIZE;

/** Returns the value of a CSS color variable in the current color scheme, which a canvas cannot resolve. */
function resolveColor(name) {
  const element = document.body.appendChild(createElement("i"));
  element.style.color = `var(--${name}-color)`;
  const { color } = getComputedStyle(element);
  element.remove();
  return color;
}

/** Draws the events that match `filter`, for the first recordings whose names match the search text. */
function renderTimelines(filter) {
  const query = getElement("recording-search").value.toLowerCase();
  const names = pageData.recording_names;
  const matchingIndices = [...names.keys()].filter((index) => names[index].toLowerCase().includes(query));
  const colorNames = ["detected", "reference", "error", "muted", "panel"];
  const colors = Object.fromEntries(colorNames.map((name) => [name, resolveColor(name)]));
  const widthPixels = getElement("timelines").clientWidth;
  const elements = [];
  for (const index of matchingIndices.slice(0, maxTimelineCount)) {
    const visibleEvents = eventsByRecording[index].filter((event) => matchesFilter(event, filter));
    const detectionCount = visibleEvents.filter(isDetection).length;
    elements.push(
      createElement("h3", `${names[index]} · ${formatCount(detectionCount, "detection")}`),
      drawTimeline(visibleEvents, pageData.durations_seconds[index], widthPixels, colors),
    );
  }
  getElement("timelines").replaceChildren(...elements);
  const button = getElement("show-more");
  button.hidden = matchingIndices.length <= maxTimelineCount;
  button.textContent = `Show more of the ${formatCount(matchingIndices.length, "recording")}`;
}

function showMoreTimelines() {
  maxTimelineCount += TIMELINE_BATCH_SIZE;
  renderTimelines(readFilter());
}

function getEventColor(event, colors) {
  if (isError(event)) return colors.error;
  return isReferenceEvent(event) ? colors.reference : colors.detected;
}

/**
 * Returns a canvas of one recording's events. A click selects the row's nearest event.
 *
 * @param {SoundEvent[]} visibleEvents
 * @param {number} durationSeconds
 * @param {number} widthPixels In CSS pixels.
 * @param {Record<string, string>} colors Results of `resolveColor`, by name.
 */
function drawTimeline(visibleEvents, durationSeconds, widthPixels, colors) {
  const labels = [...new Set(visibleEvents.map((event) => event.label))].sort();
  const rowIndices = new Map(labels.map((label, index) => [label, index % MAX_TIMELINE_ROW_COUNT]));
  const rowCount = Math.min(labels.length, MAX_TIMELINE_ROW_COUNT);
  const heightPixels = (rowCount + 1) * TIMELINE_ROW_HEIGHT_PIXELS;
  const labelWidthPixels = Math.min(MAX_LABEL_WIDTH_PIXELS, widthPixels / 4);
  const trackWidthPixels = widthPixels - labelWidthPixels;
  const trackHeightPixels = TIMELINE_ROW_HEIGHT_PIXELS - 2;
  const toX = (seconds) => labelWidthPixels + (trackWidthPixels * seconds) / durationSeconds;

  const canvas = createElement("canvas");
  canvas.width = widthPixels * devicePixelRatio;
  canvas.height = heightPixels * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "11px system-ui";
  for (let rowIndex = 0; rowIndex < rowCount; rowIndex++) {
    const y = rowIndex * TIMELINE_ROW_HEIGHT_PIXELS;
    const rowLabels = labels.filter((label) => rowIndices.get(label) === rowIndex);
    context.fillStyle = colors.muted;
    context.fillText(rowLabels.join(", "), 0, y + 11, labelWidthPixels - 6);
    context.fillStyle = colors.panel;
    context.fillRect(labelWidthPixels, y, trackWidthPixels, trackHeightPixels);
  }
  context.fillStyle = colors.muted;
  for (const { fraction, textAlign } of TIME_TICKS) {
    const seconds = fraction * durationSeconds;
    context.textAlign = textAlign;
    context.fillText(formatTime(seconds, durationSeconds < 20 ? 1 : 0), toX(seconds), heightPixels - 4);
  }
  const barHeightPixels = isAnnotated ? trackHeightPixels / 2 : trackHeightPixels;
  for (const event of visibleEvents) {
    const x = toX(event.onset);
    const rowY = rowIndices.get(event.label) * TIMELINE_ROW_HEIGHT_PIXELS;
    const y = isReferenceEvent(event) ? rowY + barHeightPixels : rowY;
    context.fillStyle = getEventColor(event, colors);
    context.fillRect(x, y, Math.max(1, toX(event.offset) - x), barHeightPixels);
  }

  canvas.onclick = ({ offsetX, offsetY }) => {
    const rowIndex = Math.floor(offsetY / TIMELINE_ROW_HEIGHT_PIXELS);
    const candidates = visibleEvents.filter((event) => rowIndices.get(event.label) === rowIndex);
    if (!candidates.length) return;
    const isLowerHalf = isAnnotated && offsetY % TIMELINE_ROW_HEIGHT_PIXELS >= barHeightPixels;
    const getDistance = ({ onset, offset }) =>
      Math.max(0, toX(onset) - offsetX, offsetX - Math.max(toX(offset), toX(onset) + 1));
    const isInOtherHalf = (event) => isReferenceEvent(event) !== isLowerHalf;
    const compareCandidates = (a, b) =>
      getDistance(a) - getDistance(b) || isInOtherHalf(a) - isInOtherHalf(b) || !a.preview - !b.preview;
    openTimelineEvent(candidates.sort(compareCandidates)[0], canvas);
  };
  return canvas;
}

/** Selects `event`, or says below `canvas` why the viewer cannot show it. */
function openTimelineEvent(event, canvas) {
  getElement("timeline-message")?.remove();
  if (event.preview) {
    navigateToEvent(event);
    getElement("review").scrollIntoView();
    return;
  }
  const omission = isSample ? "is not in the page's sample" : "is past the page's size limit";
  const cause = event.kind === EventKind.REFERENCE ? "is a label that needs no review" : omission;
  const interval = `${formatTime(event.onset)} to ${formatTime(event.offset)}`;
  const message = createElement("p", `No excerpt: ${event.label}, ${interval}, ${cause}.`, "warning");
  canvas.after(Object.assign(message, { id: "timeline-message", role: "status" }));
}
