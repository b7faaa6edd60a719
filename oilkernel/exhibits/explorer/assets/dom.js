// Writes to the document. All text goes through textContent or Option, so that no value is parsed as HTML.

const MISSING_TEXT = "–";

function getElement(id) {
  return document.getElementById(id);
}

function createElement(tag, properties = {}, children = []) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function formatNumber(value, decimals) {
  return Number.isFinite(value) ? value.toFixed(decimals).replace(/^-(?=[0.]*$)/, "").replace("-", "−") : MISSING_TEXT;
}

/** Fill a table. Each row's first cell is its header, and `isHighlighted` takes a row index. */
function fillTable(id, header, rows, isHighlighted = () => false) {
  const createHeader = (textContent, scope) => createElement("th", { textContent, scope });
  const createRow = ([label, ...cells], index) =>
    createElement("tr", { className: isHighlighted(index) ? "highlighted" : "" }, [
      createHeader(label, "row"),
      ...cells.map((cell) => createElement("td", { textContent: cell ?? MISSING_TEXT })),
    ]);
  getElement(id).replaceChildren(
    createElement("thead", {}, [createElement("tr", {}, header.map((text) => createHeader(text, "col")))]),
    createElement("tbody", {}, rows.map(createRow)),
  );
}

/** Fill the select `name` with [value, label] pairs. Return `state[name]`, after resetting it if it is invalid. */
function syncSelect(state, name, options, defaultValue = options[0][0]) {
  const select = getElement(name);
  const signature = JSON.stringify(options);
  if (select.dataset.signature !== signature) {
    select.dataset.signature = signature;
    select.replaceChildren(...options.map(([value, label]) => new Option(label, value)));
  }
  if (!options.some(([value]) => value === state[name])) state[name] = defaultValue;
  return (select.value = state[name]);
}

/** Set the slider `name` to `state[name]`, which the browser clamps to its range. Return the value. */
function syncSlider(state, name, defaultValue) {
  const slider = getElement(name);
  slider.value = Number.isFinite(parseFloat(state[name])) ? parseFloat(state[name]) : defaultValue;
  state[name] = slider.value;
  return slider.valueAsNumber;
}
