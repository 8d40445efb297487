// The calculator's form: it reads the fields, and shows what interpreter.js predicts.
const model = JSON.parse(document.getElementById("model").textContent);

function floats(base64) {
  const bytes = new DataView(Uint8Array.from(atob(base64), (c) => c.charCodeAt(0)).buffer);
  return Array.from({ length: bytes.byteLength / 8 }, (_, i) => bytes.getFloat64(8 * i, true));
}

for (const form of [model.doubt, model.ellipsoid]) {
  if (form?.root) form.root = form.root.map(floats);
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
    return { choice: Number(text), number: number ?? NaN, gap: number === null };
  }
  const moment = () => Date.parse(field.type === "date" ? text : `${text}Z`) / 86400000;
  const number = field.type === "text" ? readNumber(text) : moment();
  // A date field that holds 30 February says that it is empty.
  const unread = field.validity.badInput || (text !== "" && !Number.isFinite(number));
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
  const entries = model.inputs.map(read);
  const unread = model.inputs.filter((_, i) => entries[i].unread).map((input) => input.unread);
  const result = unread.length ? { notes: unread } : predict(model, entries);
  for (const cell of document.querySelectorAll(".result dd")) {
    cell.textContent = written(result[cell.id]);
    cell.dataset.value = Number.isFinite(result[cell.id]) ? result[cell.id] : "";
  }
  showContributions(model, result, written);
  const note = document.getElementById("note"), text = result.notes.join("; ");
  note.hidden = !text;
  note.dataset.value = text;
  note.replaceChildren(...text.split(/(?<!\w)`(.+?)`(?![\w`])/).map((part, i) =>
    Object.assign(document.createElement(i % 2 ? "code" : "span"), { textContent: part })));
}

const form = document.getElementById("case");

// On a narrow screen the result floats above the fields, and must not hide the one in use.
function uncover() {
  const field = document.activeElement?.closest("#case label")?.getBoundingClientRect();
  const result = document.querySelector(".result").getBoundingClientRect();
  if (field && field.right > result.left && field.top < result.bottom) {
    scrollBy(0, field.top - result.bottom - 8);
  }
}

// Typing an impossible date over an unfinished one changes no value, so only its keys tell.
for (const event of ["input", "keyup"]) {
  form.addEventListener(event, () => {
    update();
    uncover();
  });
}
form.addEventListener("focusin", () => requestAnimationFrame(uncover));
form.addEventListener("submit", (event) => event.preventDefault());
update();
