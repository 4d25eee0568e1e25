// Making, undoing and saving decisions, and showing their state.

/**
 * @type {Array<{event: SoundEvent, changes: Array<{target: Target, before: Outcome, after: Outcome}>}>}
 *   This tab's decisions, with the last one at the end.
 */
const undoStack = [];
const REFRESH_DELAY_MILLISECONDS = 50;
let refreshTimer;

function formatEventName(event) {
  return `${event.label} at ${formatTime(event.onset)} in ${event.filename}`;
}

function renderDecisions() {
  const button = getElement("save");
  button.textContent = `Save ${formatCount(decisions.length, "verdict")}`;
  button.disabled = !decisions.length;
  const listedDecisions = new Set(previewEvents.map(findDecision));
  const unlistedCount = decisions.filter((decision) => !listedDecisions.has(decision)).length;
  const unlistedText = `Saving keeps ${formatCount(unlistedCount, "verdict")} on events that are not listed.`;
  setMessage("unlisted-decisions", unlistedCount ? unlistedText : "");
  setMessage("storage-warning", formatStorageWarning());
  getElement("mismatch").hidden = !mismatchedDecisions.length;
  getElement("mismatch-warning").textContent =
    `Not shown or saved: ${formatCount(mismatchedDecisions.length, "verdict")} in the saved review, ` +
    `made on other audio with the same filename, such as ${mismatchedDecisions[0]?.filename}.`;
  previewEvents.forEach(renderDecision);
  renderListCaption();
  if (selectedEvent) renderViewer(selectedEvent);
}

/** Shows the decisions that other tabs have made. */
function refreshDecisions() {
  synchronizeStorage();
  probeStorage();
  mergeDecisions();
  renderDecisions();
}

/** Refreshes once for a burst of storage events, of which a save in another tab causes one a decision. */
function scheduleRefresh() {
  clearTimeout(refreshTimer);
  refreshTimer = setTimeout(refreshDecisions, REFRESH_DELAY_MILLISECONDS);
}

function commitChanges(changes) {
  setOutcomes(changes);
  hasUnsavedDecisions = true;
  renderDecisions();
}

/** Says what a key or button did. The viewer scrolls into view, so that no decision goes unnoticed. */
function reportAction(message) {
  getElement("action-status").textContent = message;
  const { top, bottom } = getElement("spectrogram").getBoundingClientRect();
  if (bottom < 0 || top > innerHeight) getElement("review").scrollIntoView();
}

/** Gives the selected event an `Outcome`, and selects the next event. */
function decideSelectedEvent(outcome) {
  const event = selectedEvent;
  if (!event) return;
  const changes = planChanges(event, outcome);
  undoStack.push({
    event,
    changes: changes.map(([target, after]) => ({ target, before: getOutcome(target), after })),
  });
  commitChanges(changes);
  moveSelection(1);
  hasNavigated = false;
  const suffix = selectedEvent === event ? " That was the last event in the list." : "";
  reportAction(`${formatEventName(event)}: ${formatDecision(event)}.${suffix}`);
}

/** Undoes the last decision and selects its event. After a move to a decided event, undoes that one. */
function undoDecision() {
  const selectedDecision = hasNavigated && selectedEvent ? findDecision(selectedEvent) : undefined;
  const index = undoStack.findLastIndex(({ event }) => !selectedDecision || event === selectedEvent);
  let event = selectedEvent;
  let changes = selectedDecision ? [[selectedDecision, null]] : [];
  if (index >= 0) {
    const [action] = undoStack.splice(index, 1);
    event = action.event;
    // A decision that another tab has changed since is not this tab's to undo.
    const unchanged = action.changes.filter(({ target, after }) => getOutcome(target) === after);
    changes = unchanged.map(({ target, before }) => [target, before]);
  }
  if (changes.length) {
    commitChanges(changes);
    revealEvent(event);
  }
  hasNavigated = false;
  reportAction(changes.length ? `Undid the verdict on ${formatEventName(event)}.` : "Nothing to undo.");
}

/** Selects `event`, and resets the filter if that hides it. */
function revealEvent(event) {
  if (!listedEvents.includes(event)) {
    getElement("filters").reset();
    getElement("filters").dispatchEvent(new Event("input"));
  }
  selectEvent(event);
}

function saveDecisions() {
  downloadDecisions();
  renderDecisions();
}

/** For a file whose bytes changed and whose sound did not, as when its tags are edited. */
function adoptMismatchedDecisions() {
  commitChanges(mismatchedDecisions.map((decision) => [decision, decision.outcome]));
}
