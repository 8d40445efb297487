// Runs a scoring plan on one case. model/plan.py describes the plan.
"use strict";

function interp(x, knots, values) {
  if (Number.isNaN(x)) return NaN;
  const next = knots.findIndex((knot) => knot > x);
  if (next <= 0) return values.at(next);
  const share = (x - knots[next - 1]) / (knots[next] - knots[next - 1]);
  return values[next - 1] + share * (values[next] - values[next - 1]);
}

const rank = (x, breaks) => (Number.isNaN(x) ? NaN : breaks.filter((one) => one < x).length);

function spline(x, knots, coefficients) {
  const piece = knots.filter((knot) => knot <= x).length, step = x - knots[Math.max(piece - 1, 0)];
  return coefficients.slice(4 * piece, 4 * piece + 4).reduceRight((sum, c) => c + step * sum);
}

const dateOf = (days) => new Date(Math.floor(days) * 86400000);
const test = (holds) => (a, b) => (Number.isNaN(a) || Number.isNaN(b) ? NaN : Number(holds(a, b)));

const FUNCTIONS = {
  log: Math.log, log10: Math.log10, log1p: Math.log1p, sqrt: Math.sqrt, exp: Math.exp,
  abs: Math.abs, expm1: Math.expm1, min: Math.min, max: Math.max, interp, rank, spline,
  sin: Math.sin, cos: Math.cos, floor: Math.floor,
  year: (days) => dateOf(days).getUTCFullYear(),
  month: (days) => dateOf(days).getUTCMonth() + 1,
  day: (days) => dateOf(days).getUTCDate(),
  ">": test((a, b) => a > b), ">=": test((a, b) => a >= b), "==": test((a, b) => a === b),
  "&": (a, b) => (a === 0 || b === 0 ? 0 : a * b),
  "|": (a, b) => (a === 1 || b === 1 ? 1 : a + b),
  pick: (place, values) => values[place] ?? NaN,
  otherwise: (value, standIn) => (Number.isNaN(value) ? standIn : value),
};
const OPERATORS = {
  "+": (a, b) => a + b, "-": (a, b) => a - b, "*": (a, b) => a * b, "/": (a, b) => a / b,
};

// `leaves` has the values of each kind of leaf: name, missing, level and variable; and each text.
function evaluate([kind, value, ...children], leaves) {
  if (kind === "number" || kind === "table") return value ?? NaN;
  if (kind === "equals") return Number(leaves.text[value[0]] === value[1]);
  if (!children.length) return leaves[kind][value] ?? NaN;
  const [first, ...rest] = children.map((child) => evaluate(child, leaves));
  if (kind === "negate") return -first;
  if (kind === "power") return first === 1 ? 1 : first ** rest[0];
  if (kind === "chain") return rest.reduce((sum, next, i) => OPERATORS[value[i]](sum, next), first);
  const result = FUNCTIONS[value](first, ...rest);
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

// The numbers whose product an expression is: a whole power is its base several times.
function multiplicands(tree, leaves) {
  const [kind, , base, exponent] = tree;
  const power = kind === "power" && exponent[0] === "number" ? exponent[1] : 0;
  const isWhole = Number.isInteger(power) && power > 0 && power <= 30;
  return isWhole ? Array(power).fill(evaluate(base, leaves)) : [evaluate(tree, leaves)];
}

// The model's columns, each a pair; or the note of the first factor that has no value.
function encode(plan, leaves, levels) {
  const columns = plan.line.slopes.map(() => [0, 0]);
  for (const part of plan.parts) {
    let value = [1, 0];
    for (const factor of part.numbers) {
      if (!Number.isFinite(evaluate(factor.value, leaves))) return { refusal: factor.note };
      value = multiplicands(factor.value, leaves).reduce(times, value);
    }
    if (!Number.isFinite(value[0])) return { refusal: part.note };
    const place = part.places[part.categories.map((i) => levels[i]).join()];
    if (place !== undefined) columns[place] = value;
  }
  const unseen = plan.categories.find((_, i) => Number.isNaN(levels[i]));
  return unseen ? { refusal: unseen.unseen } : { columns };
}

const shifted = (columns, origin) => columns.map(([high, low], j) => high - origin[j] + low);

function squaredNorm({ root, origin, own = [] }, columns) {
  const x = shifted(columns, origin), sums = [];
  [1, ...x].forEach((value, j) => {
    if (value) root[j].forEach((entry, k) => { sums[k] = (sums[k] ?? 0) + value * entry; });
  });
  return [...sums, ...own.map((size, j) => size * x[j])].reduce((all, one) => all + one * one, 0);
}

function rangeNotes(plan, entries, levels) {
  const notes = plan.inputs.flatMap(({ range }, i) => {
    const value = entries[i].number;
    return !range ? [] : value < range.low ? [range.below] : value > range.high ? [range.above] : [];
  });
  return notes.length || !levels ? notes : plan.level_ranges.flatMap(({ input, category, ranges }) => {
    const [low, high, note] = ranges[levels[category]] ?? [], value = entries[input].number;
    return value < low || value > high ? [note] : [];
  });
}

function mixNotes({ ellipsoid, relations }, columns) {
  const notes = [];
  if (ellipsoid) {
    const own = ellipsoid.places.map((place) => columns[place]);
    if (squaredNorm(ellipsoid, own) > ellipsoid.limit) notes.push(ellipsoid.note);
  }
  const x = relations && shifted(columns, relations.origin);
  const broken = relations?.tests.find(({ weights, offset, tolerance }) =>
    Math.abs(weights.reduce((sum, [j, weight]) => sum + x[j] * weight, 0) - offset) > tolerance);
  return broken ? [...notes, broken.note] : notes;
}

// Each entry has its `number`, the place of its `choice`, and whether it is a `gap`.
function predict(plan, entries) {
  const lacking = plan.inputs.filter((input, i) => entries[i].gap && input.gap);
  const leaves = {
    name: entries.map((entry, i) => (entry.gap ? plan.inputs[i].fill : entry.number)),
    missing: entries.map((entry) => Number(entry.gap)),
    level: entries.map((entry) => entry.choice),
    text: entries.map((entry, i) => plan.inputs[i].levels?.[entry.choice]),
    variable: {},
  };
  const levels = plan.categories.map(({ place }) => evaluate(place, leaves));
  const isComplete = lacking.every((input) => input.fill !== null);
  const { columns, refusal } = isComplete ? encode(plan, leaves, levels) : {};
  const outside = rangeNotes(plan, entries, columns && levels);
  const rare = plan.categories.map((category, i) => category.rare[levels[i]]);
  const notes = [...lacking.map((input) => input.gap), refusal, ...rare, ...outside];
  const steps = leaves.variable;
  const stepsAt = (centre) => {
    const variable = { ...steps, centre };
    for (const [name, tree] of plan.steps) variable[name] = evaluate(tree, { ...leaves, variable });
    return variable;
  };
  if (columns) {
    if (!outside.length) notes.push(...mixNotes(plan, columns));
    const { origin, at_origin: height, slopes } = plan.line;
    const centre = height + shifted(columns, origin).reduce((sum, x, j) => sum + x * slopes[j], 0);
    steps.doubt = plan.doubt && squaredNorm(plan.doubt, columns);
    Object.assign(steps, stepsAt(centre));
    if (steps.clipped !== centre) notes.push(plan.notes.at_a_limit);
    const line = steps.clipped ?? centre;
    if ((steps.fitted_lower - line) * (steps.fitted_upper - line) > 0) notes.push(plan.notes.one_sided);
    if (!Number.isFinite(steps.prediction)) notes.push(plan.notes.no_prediction);
    if (Number.isNaN(steps.noise)) notes.push(plan.notes.no_weight);
  }
  const predictionAt = (centre) => stepsAt(centre).prediction;
  return { ...steps, columns, predictionAt, notes: notes.filter(Boolean) };
}
