// The Predictor of model/prediction.py for one case. calculator.py describes the data.
"use strict";

const model = JSON.parse(document.getElementById("model").textContent);

const FUNCTIONS = {
  log: Math.log, log10: Math.log10, log1p: Math.log1p,
  sqrt: Math.sqrt, exp: Math.exp, abs: Math.abs,
};
const INVERSES = {
  log: Math.exp, log1p: Math.expm1, log10: (v) => 10 ** v, sqrt: (v) => Math.max(v, 0) ** 2,
};
const OPERATORS = {
  "+": (a, b) => a + b, "-": (a, b) => a - b, "*": (a, b) => a * b, "/": (a, b) => a / b,
};

function floats(base64) {
  const bytes = new DataView(Uint8Array.from(atob(base64), (c) => c.charCodeAt(0)).buffer);
  return Array.from({ length: bytes.byteLength / 8 }, (_, i) => bytes.getFloat64(8 * i, true));
}

for (const form of [model.interval, model.leverage]) {
  if (form?.root) form.root = form.root.map(floats);
}

function evaluate([kind, value, ...children], numbers) {
  if (kind === "name") return numbers[value];
  if (kind === "number") return Number(value);
  const [first, ...rest] = children.map((child) => evaluate(child, numbers));
  if (kind === "negate") return -first;
  if (kind === "power") return first === 1 ? 1 : first ** rest[0];
  if (kind === "chain") return rest.reduce((sum, next, i) => OPERATORS[value[i]](sum, next), first);
  const result = FUNCTIONS[value](first);
  return Number.isFinite(result) ? result : NaN;
}

// A product as a high and a low part (Dekker 1971), so that a timestamp's square keeps its digits.
function times([high, low], factor) {
  const halves = (v) => {
    const top = 134217729 * v - (134217729 * v - v);
    return [top, v - top];
  };
  const product = high * factor, [a, b] = halves(high), [c, d] = halves(factor);
  const error = a * c - product + a * d + b * c + b * d + low * factor;
  return [product, Number.isFinite(error) ? error : 0];
}

// The model's columns, each a pair; or the note of the first factor that has no value.
function encode(entries) {
  const numbers = entries.map((entry, i) => entry.gap ? model.inputs[i].fill : entry.number);
  const columns = model.slopes.map(() => [0, 0]);
  for (const term of model.terms) {
    let value = [1, 0];
    for (const factor of term.numbers) {
      const base = factor.marks_gap
        ? Number(entries[factor.tree[1]].gap)
        : evaluate(factor.tree, numbers) ?? NaN;
      if (!Number.isFinite(base ** factor.power)) return { refusal: factor.note };
      for (let k = 0; k < factor.power; k++) value = times(value, base);
    }
    if (!Number.isFinite(value[0])) return { refusal: term.note };
    const place = term.places[term.categories.map((i) => entries[i].choice).join()];
    if (place !== undefined) columns[place] = value;
  }
  return { columns };
}

const shifted = (columns, origin) => columns.map(([high, low], j) => high - origin[j] + low);

function squaredLength({ root, origin }, columns) {
  const sums = [];
  [1, ...shifted(columns, origin)].forEach((x, j) => {
    if (x) root[j].forEach((entry, k) => { sums[k] = (sums[k] ?? 0) + x * entry; });
  });
  return sums.reduce((total, sum) => total + sum * sum, 0);
}

function doubtsOfTheMix(columns) {
  const { leverage, relations } = model, notes = [];
  if (leverage) {
    const own = leverage.places.map((place) => columns[place]);
    if (squaredLength(leverage, own) > leverage.limit) notes.push(model.notes.mix);
  }
  const x = shifted(columns, relations.origin);
  const isBroken = ({ weights, offset, tolerance }) =>
    Math.abs(weights.reduce((sum, [j, weight]) => sum + x[j] * weight, 0) - offset) > tolerance;
  if (relations.tests.some(isBroken)) notes.push(model.notes.relation);
  return notes;
}

function reaches(columns, entries) {
  const { interval } = model, given = entries[model.weight_input]?.number;
  const weight = given > 0 ? given : model.typical_weight;
  if (!interval) return [NaN, NaN];
  if (interval.margins) {
    return interval.margins.map((side) => side * Math.sqrt(model.typical_weight / weight));
  }
  const reach = interval.unit * Math.sqrt(squaredLength(interval, columns) + 1 / weight);
  return [-reach, reach];
}

function predict(entries) {
  const unread = model.inputs.filter((_, i) => entries[i].unread);
  if (unread.length) return { notes: unread.map((input) => input.unread) };
  const lacking = model.inputs.filter((input, i) => entries[i].gap && input.gap);
  const notes = lacking.map((input) => input.gap);
  const { columns, refusal } = lacking.some((input) => input.fill === null) ? {} : encode(entries);
  if (refusal) notes.push(refusal);
  const outside = model.inputs.flatMap(({ range }, i) => {
    const value = entries[i].number;
    return !range ? [] : value < range.low ? [range.below] : value > range.high ? [range.above] : [];
  });
  notes.push(...outside);
  if (!columns) return { notes };
  if (!outside.length) notes.push(...doubtsOfTheMix(columns));

  const x = shifted(columns, model.origin);
  const centre = model.at_origin + x.reduce((sum, value, j) => sum + value * model.slopes[j], 0);
  const undo = INVERSES[model.undo] ?? ((value) => value);
  const prediction = undo(centre + model.offset_before) + model.offset_after;
  if (!Number.isFinite(prediction)) notes.push(model.notes.too_large);
  const [lower, upper] = reaches(columns, entries).map((reach) => undo(centre + reach));
  return { prediction, median: undo(centre), lower, upper, notes };
}

// Either decimal mark is read, unless it is the other language's and could be marking thousands.
function readNumber(typed) {
  const text = typed.replace(/\s/g, "").replace(/−/g, "-");
  const isAmbiguous = /^[+-]?[1-9]\d{0,2}[.,]\d{3}$/.test(text) && !text.includes(model.decimal);
  const isNumber = /^[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?$/i.test(text);
  return isNumber && !isAmbiguous ? Number(text.replace(",", ".")) : NaN;
}

function read(input, place) {
  const field = document.getElementById(`field-${place}`), text = field.value.trim();
  if (field.tagName === "SELECT") {
    const number = input.numbers?.[text];
    return { choice: text, number: number ?? NaN, gap: number === null };
  }
  const moment = () => Date.parse(field.type === "date" ? text : `${text}Z`) / 86400000;
  const number = field.type === "text" ? readNumber(text) : moment();
  const unread = text !== "" && !Number.isFinite(number);
  field.setAttribute("aria-invalid", unread);
  return { number, unread, gap: text === "" };
}

// As `figure` in numbers.py does, with six digits.
function written(value) {
  if (!Number.isFinite(value)) return "—";
  const size = value ? Math.floor(Math.log10(Math.abs(value))) : 0;
  const text = size > -5 && size < 12
    ? value.toLocaleString("en-US", { maximumFractionDigits: Math.max(5 - size, 0) })
    : value.toExponential(5).replace(/\.?0+e/, "e");
  return text.replace(/[.,]/g, (mark) => (mark === "." ? model.decimal : model.thousands));
}

function update() {
  const result = predict(model.inputs.map(read));
  for (const cell of document.querySelectorAll(".result dd")) {
    cell.textContent = written(result[cell.id]);
    cell.dataset.value = Number.isFinite(result[cell.id]) ? result[cell.id] : "";
  }
  const note = document.getElementById("note"), text = result.notes.join("; ");
  note.hidden = !text;
  note.dataset.value = text;
  note.replaceChildren(...text.split(/(?<!\w)`(.+?)`(?![\w`])/).map((part, i) =>
    Object.assign(document.createElement(i % 2 ? "code" : "span"), { textContent: part })));
}

const form = document.getElementById("case");
form.addEventListener("input", update);
form.addEventListener("submit", (event) => event.preventDefault());
update();
