// Shows what each column adds to the calculator's prediction.
const MOST_CONTRIBUTIONS = 10;

// In the target's own units, from the average case. On a bent scale they share the change pro rata.
function contributionsOf(plan, { columns, centre, predictionAt }) {
  const each = plan.contributions.each.map(({ name, parts, mean }) => {
    const places = parts.flatMap((part) => Object.values(plan.parts[part].places));
    const height = places.reduce((sum, j) => sum + columns[j][0] * plan.line.slopes[j], 0);
    return { name, value: height - mean };
  });
  const total = each.reduce((sum, { value }) => sum + value, 0);
  const size = each.reduce((sum, { value }) => sum + Math.abs(value), 0);
  const step = Math.abs(total) > 1e-6 * size ? total : 1e-6 * size || 1;
  const base = predictionAt(centre - total);
  const slope = (predictionAt(centre - total + step) - base) / step;
  return { base, each: each.map(({ name, value }) => ({ name, value: value * slope })) };
}

function showContributions(plan, result, written) {
  const box = document.getElementById("contributions");
  if (!box) return;
  const rows = [];
  box.hidden = !Number.isFinite(result.prediction);
  if (!box.hidden) {
    const { base, each } = contributionsOf(plan, result);
    each.sort((a, b) => Math.abs(b.value) - Math.abs(a.value));
    const rest = each.length > MOST_CONTRIBUTIONS + 1 ? each.splice(MOST_CONTRIBUTIONS) : [];
    if (rest.length) {
      each.push({ name: plan.contributions.rest, value: rest.reduce((sum, one) => sum + one.value, 0) });
    }
    const largest = Math.max(...each.map(({ value }) => Math.abs(value))) || 1;
    // All are rounded at the same place, three digits into the largest.
    const unit = 10 ** (Math.floor(Math.log10(largest)) - 2);
    for (const [at, { name, value }] of [{ name: plan.contributions.base, value: base }, ...each].entries()) {
      const row = document.createElement("tr"), bar = document.createElement("span");
      const rounded = Math.round(value / unit) * unit + 0;
      row.dataset.value = value;
      row.insertCell().textContent = name;
      row.insertCell().textContent = (at && rounded > 0 ? "+" : "") + written(rounded);
      row.insertCell().append(bar);
      bar.className = value < 0 ? "less" : "more";
      bar.style.width = `${at && (50 * Math.abs(value)) / largest}%`;
      rows.push(row);
    }
  }
  box.querySelector("tbody").replaceChildren(...rows);
}
