// The activity table, and the metrics section.

const HOURS_PER_DAY = 24;
const MILLISECONDS_PER_HOUR = 1000 * SECONDS_PER_HOUR;
const MAX_DAY_COUNT = 732;
const CURVE_AXIS_LABELS = [
  ["0", "translate(-5 110)"],
  ["Recall", "translate(50 111)"],
  ["1", "translate(100 110)"],
  ["Precision", "translate(-5 50) rotate(-90)"],
  ["1", "translate(-6 3)"],
];

/**
 * @param {HTMLTableElement} table
 * @param {Array<Array<string | number>>} rows The first row and the first column are headings.
 * @param {(rowIndex: number, columnIndex: number) => number} [getIntensity] The shading of a data cell,
 *   in [0, 1]. Its indices exclude the headings.
 */
function renderTable(table, rows, getIntensity = () => 0) {
  const rowElements = rows.map((values, rowIndex) => {
    const rowElement = createElement("tr");
    for (const [columnIndex, value] of values.entries()) {
      const isHeading = rowIndex === 0 || columnIndex === 0;
      const cell = rowElement.appendChild(createElement(isHeading ? "th" : "td", value));
      const intensity = isHeading ? 0 : getIntensity(rowIndex - 1, columnIndex - 1);
      if (intensity) {
        const percentage = Math.round(5 + 55 * intensity);
        cell.style.background = `color-mix(in srgb, var(--detected-color) ${percentage}%, transparent)`;
      }
    }
    return rowElement;
  });
  table.replaceChildren(...rowElements);
}

/**
 * Counts the detections that match `filter` by clock hour.
 *
 * @returns {Map<number, Array<number | null>>} 24 counts for each day since the Unix epoch. An hour with no
 *   audio has null.
 */
function countDetectionsByHour(filter) {
  const countsByDay = new Map();
  const addCount = (epochHour, count) => {
    const day = Math.floor(epochHour / HOURS_PER_DAY);
    if (!countsByDay.has(day)) countsByDay.set(day, Array(HOURS_PER_DAY).fill(null));
    countsByDay.get(day)[epochHour - day * HOURS_PER_DAY] += count;
  };
  for (const [recordingIndex, startTime] of pageData.start_times.entries()) {
    if (!startTime) continue;
    // Start times have no time zone. Parsing them as UTC avoids the browser's daylight saving time.
    const startMilliseconds = Date.parse(`${startTime}Z`);
    const endMilliseconds = startMilliseconds + 1000 * pageData.durations_seconds[recordingIndex];
    const startHour = startMilliseconds / MILLISECONDS_PER_HOUR;
    const endHour = endMilliseconds / MILLISECONDS_PER_HOUR;
    for (let hour = Math.floor(startHour); hour < endHour; hour++) addCount(hour, 0);
    for (const event of eventsByRecording[recordingIndex]) {
      if (isDetection(event) && matchesFilter(event, filter)) {
        addCount(Math.floor(startHour + event.onset / SECONDS_PER_HOUR), 1);
      }
    }
  }
  return countsByDay;
}

/** Returns the sum of `counts`, or null if all of them are null. */
function sumCounts(counts) {
  return counts.every((count) => count === null) ? null : sumValues(counts);
}

function formatDate(epochDay) {
  return new Date(epochDay * HOURS_PER_DAY * MILLISECONDS_PER_HOUR).toISOString().slice(0, 10);
}

/** Returns a sentence for each way in which the activity table omits detections. */
function formatActivityLimits(filter, dayCount) {
  const sentences = [];
  const undatedNames = pageData.recording_names.filter((_, index) => !pageData.start_times[index]);
  if (undatedNames.length) {
    const undatedEvents = undatedNames.flatMap((name) => eventsByRecording[recordingIndices.get(name)]);
    const detections = undatedEvents.filter((event) => isDetection(event) && matchesFilter(event, filter));
    sentences.push(
      `Left out: ${formatCount(undatedNames.length, "recording")} with no date and time in the filename, ` +
        `such as ${undatedNames[0]}, with ${formatCount(detections.length, "detection")}.`,
    );
  }
  if (dayCount > MAX_DAY_COUNT) sentences.push(`Only the last ${MAX_DAY_COUNT} days have their own rows.`);
  return sentences.join(" ");
}

function renderActivity(filter) {
  const days = [...countDetectionsByHour(filter)].sort(([a], [b]) => a - b);
  getElement("activity").hidden = !days.length;
  setMessage("activity-limits", days.length ? formatActivityLimits(filter, days.length) : "");
  const hours = [...Array(HOURS_PER_DAY).keys()];
  const totals = hours.map((hour) => sumCounts(days.map(([, counts]) => counts[hour])));
  const dayRows = days.slice(-MAX_DAY_COUNT).map(([day, counts]) => ({ heading: formatDate(day), counts }));
  const rows = [{ heading: "All days", counts: totals }, ...dayRows];
  const maxTotal = Math.max(1, ...totals);
  const maxDayCount = Math.max(1, ...dayRows.flatMap(({ counts }) => counts));
  const formatRow = ({ heading, counts }) => [
    heading,
    ...counts.map((count) => count ?? ""),
    sumCounts(counts),
  ];
  renderTable(
    getElement("activity-table"),
    [["Hour", ...hours, "All"], ...rows.map(formatRow)],
    (rowIndex, hour) => rows[rowIndex].counts[hour] / (rowIndex === 0 ? maxTotal : maxDayCount),
  );
}

function createSvgElement(tagName, attribute, value) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tagName);
  element.setAttribute(attribute, value);
  return element;
}

/** Returns a figure of a curve's `[recall, precision]` points, extended to zero recall. */
function createCurveFigure(label, points) {
  const [, firstPrecision] = points[0];
  const coordinates = [[0, firstPrecision], ...points].map(
    ([recall, precision]) => `${100 * recall},${100 - 100 * precision}`,
  );
  const plot = createSvgElement("svg", "viewBox", "-16 -5 122 120");
  plot.append(
    createSvgElement("path", "d", "M0,0H100V100H0ZM50,0V100M0,50H100"), // the frame, and a grid at 0.5
    createSvgElement("polyline", "points", coordinates.join(" ")),
  );
  for (const [textContent, transform] of CURVE_AXIS_LABELS) {
    plot.append(Object.assign(createSvgElement("text", "transform", transform), { textContent }));
  }
  const figure = createElement("figure");
  figure.append(createElement("figcaption", label), plot);
  return figure;
}

/** Renders a `ConfusionTable` of metrics_section.py. */
function renderConfusion(confusion) {
  const { labels, unit, is_complete: isComplete, unclassified_counts: unclassifiedCounts } = confusion;
  const columnLabels = unclassifiedCounts.length ? [...labels, "(none)"] : labels;
  const values = confusion.values.map((row, index) => row.concat(unclassifiedCounts[index] ?? []));
  const rowTotals = confusion.row_totals.map((total, index) => total + (unclassifiedCounts[index] ?? 0));
  let caption = `Rows are true classes and columns are predicted classes, in ${unit}.`;
  if (!isComplete) caption += " Only the most confused classes are shown.";
  getElement("confusion-caption").textContent = caption;
  const formatValue = (value) => (value >= 10 ? Math.round(value) : value || "");
  const rows = values.map((rowValues, rowIndex) => [labels[rowIndex], ...rowValues.map(formatValue)]);
  renderTable(
    getElement("confusion-table"),
    [["", ...columnLabels], ...rows],
    (rowIndex, columnIndex) => values[rowIndex][columnIndex] / rowTotals[rowIndex],
  );
}

/** Renders a `MetricsSection` of metrics_section.py. */
function renderMetrics({ table, summary, caption, curves, curve_unit: curveUnit, confusion }) {
  getElement("metrics-content").hidden = false;
  renderTable(getElement("metrics-table"), table);
  setMessage("metrics-summary", summary);
  getElement("metrics-caption").textContent = caption;
  getElement("aed-legend").hidden = !table[0].includes("AED-ER");
  getElement("curves-caption").textContent = `Over ${curveUnit}, at every threshold of the raw scores.`;
  for (const label of Object.keys(curves).sort()) {
    getElement("curves").append(createCurveFigure(label, curves[label]));
  }
  renderConfusion(confusion);
}
