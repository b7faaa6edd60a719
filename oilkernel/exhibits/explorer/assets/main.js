// Holds the state, mirrors it in the URL fragment, and draws the selected view.

const VIEW_CLASSES = { day: DayView, payoff: PayoffView, kernel: KernelView, findings: FindingsView };
const DAY_STEPS = { ArrowLeft: -1, ArrowRight: 1 };
const DAYS_PER_MONTH = 21;
const URL_DELAY_MILLISECONDS = 150; // browsers limit the rate of history updates

const views = {};
let state = {};
let urlTimer;

function parseDay(text) {
  const time = Date.parse(text);
  return Number.isNaN(time) ? undefined : findNearestDay(time);
}

function updateState(changes) {
  Object.assign(state, changes);
  render();
}

function selectDay(day) {
  updateState({ date: formatDate(Math.max(0, Math.min(day, times.length - 1))) });
}

/** Move the state's dates to the nearest fitted days. Return those days, and a notice if the date moved. */
function syncDates() {
  const requestedDate = state.date;
  const [day, pinnedDay] = [parseDay(state.date) ?? times.length - 1, parseDay(state.pin)];
  state.date = formatDate(day);
  state.pin = pinnedDay === undefined ? "" : formatDate(pinnedDay);
  if (document.activeElement !== getElement("date")) getElement("date").value = state.date; // not during typing
  getElement("pin").textContent = state.pin ? `Unpin ${state.pin}` : "Pin this date";
  const hasMoved = parseDay(requestedDate) !== undefined && requestedDate !== state.date;
  const notice = hasMoved ? `There is no fit on ${requestedDate}. The nearest is on ${state.date}.` : "";
  return [state.pin ? [day, pinnedDay] : [day], notice];
}

function render() {
  if (!Object.hasOwn(VIEW_CLASSES, state.view)) state.view = "day";
  const horizonDays = syncSelect(state, "horizon", data.horizons.map(({ days }) => [String(days), `${days} days`]));
  const horizon = data.horizons.find(({ days }) => String(days) === horizonDays);
  const [days, dateNotice] = syncDates();
  let notice = VIEW_CLASSES[state.view].describeMissingData?.(horizon) ?? "";
  for (const button of document.querySelectorAll("nav button")) {
    button.ariaCurrent = String(button.dataset.view === state.view);
    getElement(`${button.dataset.view}-view`).hidden = button.dataset.view !== state.view || Boolean(notice);
  }
  const view = notice ? null : (views[state.view] ??= new VIEW_CLASSES[state.view](selectDay, updateState));
  const stateKeys = ["view", "horizon", ...(view?.stateKeys ?? [])];
  getElement("date-controls").hidden = !stateKeys.includes("date");
  if (view) notice = `${dateNotice} ${view.draw(state, horizon, days)}`.trim();
  getElement("notice").textContent = notice;

  const parameters = new URLSearchParams(stateKeys.filter((key) => state[key]).map((key) => [key, state[key]]));
  clearTimeout(urlTimer);
  urlTimer = setTimeout(() => history.replaceState(null, "", `#${parameters}`), URL_DELAY_MILLISECONDS);
}

function loadStateFromUrl(url) {
  state = Object.fromEntries(new URLSearchParams(new URL(url).hash.slice(1)));
  render();
}

function handleKeyDown(event) {
  const hasModifier = event.altKey || event.ctrlKey || event.metaKey;
  if (!DAY_STEPS[event.key] || hasModifier || event.target.matches("input, select") || getElement("date-controls").hidden) return;
  event.preventDefault();
  selectDay(parseDay(state.date) + DAY_STEPS[event.key] * (event.shiftKey ? DAYS_PER_MONTH : 1));
}

addEventListener("input", ({ target }) => target.value && updateState({ [target.id]: target.value }));
for (const button of document.querySelectorAll("nav button")) {
  button.addEventListener("click", () => updateState({ view: button.dataset.view }));
}
getElement("date").addEventListener("blur", () => (getElement("date").value = state.date));
getElement("previous").addEventListener("click", () => selectDay(parseDay(state.date) - 1));
getElement("next").addEventListener("click", () => selectDay(parseDay(state.date) + 1));
getElement("pin").addEventListener("click", () => updateState({ pin: state.pin ? "" : state.date }));
addEventListener("keydown", handleKeyDown);
addEventListener("hashchange", (event) => loadStateFromUrl(event.newURL)); // urlTimer may have replaced `location`

loadStateFromUrl(location.href);
await Promise.all(Object.values(views[state.view]?.charts ?? {}).map((chart) => chart.ready));
document.body.dataset.ready = "true";
