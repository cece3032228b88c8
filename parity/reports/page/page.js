"use strict";
// Text from the record only ever enters the page as text nodes and attribute values.
const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const ROWS = 100;
const MARKS = {
  pass: ["✓", "good"], mismatch: ["✗", "bad"], error: ["!", "bad"], fallback: ["F", "bad"],
  "allowed fallback": ["A", "warn"], known: ["K", "warn"], built: ["B", "idle"],
  unsupported: ["–", "idle"], skipped: ["S", "idle"],
};
const results = new Map(data.results.map((result) => [result.name, result]));
const changes = new Map((data.diff?.groups ?? []).flatMap((g) => g.names.map((n) => [n, g])));
const differs = (name) => changes.has(name) && changes.get(name).kind !== "still failing";
let selected = null;

function fill(node, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) node[key] = value;
    else node.setAttribute(key, value);
  }
  for (const child of children.flat(2)) if (child || child === 0) node.append(child);
  return node;
}
const el = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const put = (id, ...children) => {
  byId(id).replaceChildren();
  fill(byId(id), {}, children).hidden = false;
};
const number = (value) => value >= 1e300 ? "inf"
  : value === 0 || (Math.abs(value) >= 0.01 && Math.abs(value) < 1e4)
    ? String(+value.toPrecision(3)) : value.toExponential(1);
const percent = (share) => (share > 100 ? "over 100 times" : `${Math.round(100 * share)}%`);
const shortName = (name) => name.replace(/\.parity\.ya?ml/, "");
const table = (head, rows) => el("div", { class: "wide" }, el("table", {},
  el("thead", {}, el("tr", {}, head.map((cell) => el("th", { scope: "col" }, cell)))),
  el("tbody", {}, rows.map((row) => el("tr", {}, row.map((cell) => el("td", {}, cell)))))));

// Long lists are drawn a page at a time, which keeps a report of 10,000 results quick.
function paged(items, draw, size = ROWS) {
  const holder = el("div");
  const more = (from) => {
    holder.append(draw(items.slice(from, from + size)));
    const left = items.length - from - size;
    if (left <= 0) return;
    const button = el("button", { class: "link", onclick: () => { button.remove(); more(from + size); } },
      `Show more (${left} left)`);
    holder.append(button);
  };
  more(0);
  return holder;
}

function showChanges() {
  const { environment, groups } = data.diff;
  const item = (name) => el("li", {}, results.has(name)
    ? el("button", { class: "link", onclick: () => select(results.get(name), true) }, shortName(name))
    : shortName(name));
  const group = ({ detail, names }) => el("details", names.length <= 3 ? { open: "" } : {},
    el("summary", {}, `${names.length} ${names.length === 1 ? "item" : "items"}: ${detail}`),
    paged(names, (some) => el("ul", {}, some.map(item)), 20));
  const kinds = [...new Set(groups.map((g) => g.kind))];
  put("changes", el("h2", {}, "What differs in the environment"),
    environment.length ? table(["", "old", "new"], environment) : el("p", {}, "Nothing."),
    kinds.map((kind) => [el("h2", {}, kind[0].toUpperCase() + kind.slice(1)),
      paged(groups.filter((g) => g.kind === kind), (some) => el("div", {}, some.map(group)), 10)]));
}

function showFilters() {
  const choice = (name, values) => el("label", {}, `${name} `, el("select", { name },
    el("option", { value: "" }, "all"), [...new Set(values)].map((v) => el("option", { value: v }, v))));
  put("filters", el("label", {}, "case ", el("input", { name: "case", type: "search" })),
    choice("verdict", ["failing", ...data.results.map((r) => r.label)]),
    choice("framework", data.frameworks),
    choice("target", data.columns.map((c) => c[0])),
    choice("precision", data.columns.map((c) => c[1])),
    data.diff && choice("change", data.diff.groups.map((g) => g.kind)));
  byId("filters").oninput = () => showMatrix(ROWS);
  byId("filters").onsubmit = (event) => event.preventDefault();
  const labels = new Set(data.results.map((r) => r.label));
  const entry = (style, mark, text) =>
    el("span", { class: "entry" }, el("span", { class: `mark ${style}` }, mark), text);
  put("legend", data.frameworks.length > 1 && `A cell has one mark for each of ${data.frameworks.join(", ")}. `,
    Object.entries(MARKS).filter(([l]) => labels.has(l)).map(([l, [mark, tone]]) => [entry(tone, mark, l), " "]),
    [...changes.keys()].some(differs) && entry("idle changed", "\u00a0", "differs from the old run"));
}

function wanted(result, filter) {
  return result.case.toLowerCase().includes(filter.case.toLowerCase())
    && (!filter.verdict || (filter.verdict === "failing" ? result.failed : result.label === filter.verdict))
    && ["framework", "target", "precision"].every((key) => !filter[key] || result[key] === filter[key])
    && (!filter.change || changes.get(result.name)?.kind === filter.change);
}

function mark(result) {
  if (!result) return el("span", { class: "mark" });
  const [glyph, tone] = MARKS[result.label];
  const change = changes.get(result.name);
  const words = `${result.name}: ${result.label}${change ? `, ${change.kind}` : ""}`;
  return el("button", {
    class: `mark ${tone}${differs(result.name) ? " changed" : ""}`, title: words, "aria-label": words,
    "aria-pressed": result === selected, "data-name": result.name, onclick: () => select(result, true),
  }, glyph);
}

function showMatrix(limit) {
  const filter = Object.fromEntries(new FormData(byId("filters")));
  const cases = new Map();
  const used = new Set();
  for (const result of data.results.filter((r) => wanted(r, filter))) {
    if (!cases.has(result.case)) cases.set(result.case, { cells: new Map(), urgency: 0 });
    const row = cases.get(result.case);
    const column = [result.target, result.precision, result.variant].join(" ");
    row.cells.set(`${column} ${result.framework}`, result);
    row.urgency = Math.max(row.urgency, 2 * result.failed + differs(result.name));
    used.add(column);
  }
  const columns = data.columns.filter((column) => used.has(column.join(" ")));
  const rows = [...cases].sort((a, b) => b[1].urgency - a[1].urgency);
  put("matrix",
    el("thead", {}, el("tr", {}, el("th", { scope: "col" }, rows.length ? "case" : "No result matches."),
      columns.map(([target, ...rest]) => el("th", { scope: "col" }, target, el("br"), rest.join(" "))))),
    el("tbody", {}, rows.slice(0, limit).map(([name, { cells }]) => el("tr", {},
      el("th", { scope: "row" }, shortName(name)),
      columns.map((column) => el("td", {},
        data.frameworks.map((framework) => mark(cells.get(`${column.join(" ")} ${framework}`)))))))));
  Object.assign(byId("more"), {
    hidden: rows.length <= limit, textContent: `Show more cases (${rows.length - limit} left)`,
    onclick: () => showMatrix(limit + 2 * ROWS),
  });
}

function chain(result) {
  const blamed = data.stages.indexOf(result.stage);
  return el("ol", { class: "chain", "aria-label": "stages" }, data.stages.map((stage, index) => {
    const [text, tone] = index < blamed ? [`✓ ${stage}`, "good"]
      : index === blamed ? [`✗ ${stage}: blamed`, "bad"] : [stage, "idle"];
    return el("li", {}, el("span", { class: tone }, text));
  }));
}

function histogram({ edges, counts, nonfinite }, allowed) {
  const [width, height, bar] = [400, 120, 400 / counts.length];
  const tallest = Math.log1p(Math.max(1, ...counts));
  const low = Math.log10(edges[0]) - 0.5;
  const limit = allowed > 0 && ((Math.log10(allowed) - low) / (Math.log10(edges.at(-1)) - low)) * width;
  const bars = counts.map((count, index) => {
    const tall = (height * Math.log1p(count)) / tallest;
    return svg("rect", { class: "plot", x: index * bar, y: 16 + height - tall, width: bar - 1, height: tall },
      svg("title", {}, `${count} elements up to ${number(edges[index])}`));
  });
  const ticks = edges.map((edge, index) => index % 4 === 3
    && svg("text", { x: (index + 1) * bar, y: height + 30, "text-anchor": "end" }, number(edge)));
  const rule = limit > 0 && limit <= width && [
    svg("line", { class: "rule", x1: limit, x2: limit, y1: 0, y2: height + 16 }),
    svg("text", { x: limit + (limit > 100 ? -4 : 4), y: 10, "text-anchor": limit > 100 ? "end" : "start" },
      `allowed ${number(allowed)}`)];
  return el("figure", {},
    svg("svg", { width, viewBox: `0 0 ${width} ${height + 34}`, role: "img", "aria-label": "error histogram" },
      svg("rect", { class: "frame", y: 16, width, height }), bars, ticks, rule),
    el("figcaption", {}, "Elements by absolute error, both on log scales.",
      nonfinite > 0 && ` ${nonfinite} more differ in being NaN or infinite.`));
}

function heatMap({ map, axes, shape }) {
  const worst = Math.max(0, ...map.flat());
  const [wide, high] = [Math.min(28, 320 / map[0].length), Math.min(28, 150 / map.length)];
  const [width, height] = [wide * map[0].length, high * map.length];
  const cells = map.map((row, y) => row.map((error, x) => svg("g", {},
    svg("rect", {
      class: error === null ? "plot" : "over", x: x * wide, y: y * high, width: wide, height: high,
      "fill-opacity": error === null ? 0.3 : error / (worst || 1), "shape-rendering": "crispEdges",
    }, svg("title", {}, error === null ? "NaN or infinite" : `worst error ${number(error)}`)),
    error === null && svg("text", { class: "over", x: (x + 0.5) * wide, y: (y + 0.5) * high + 4, "text-anchor": "middle" }, "×"))));
  const sides = axes.map((axis, index) =>
    `axis ${axis} (0 to ${shape[axis] - 1}) runs ${index < axes.length - 1 ? "down" : "across"}`);
  return el("figure", {},
    svg("svg", { width, viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "error heat map" },
      cells, svg("rect", { class: "frame", width, height })),
    el("figcaption", {}, `Where [${shape.join(", ")}] is wrong: ${sides.join(", ")}. `
      + `The strongest cell is off by ${number(worst)}.`));
}

const layerName = ({ name, op }) => `${name} (${op})`;

function layerChart({ chart: { points, source, against }, depth, layer: found, mend }) {
  const [left, top, width, height] = [44, 30, 700, 150];
  const powers = points.flatMap((p) => [p.error, p.rounding]).filter((v) => v > 0).map(Math.log10);
  const high = Math.min(6, Math.ceil(Math.max(-9, ...powers)));
  const low = Math.max(Math.min(high - 1, -9), Math.floor(Math.min(high - 1, ...powers) - 0.3));
  const step = width / depth;
  const bar = Math.max(1.5, Math.min(24, step - 1));
  const x = ({ position }) => left + (position - 0.5) * step;
  const y = (value) => top + height * Math.min(1, Math.max(0, (high - Math.log10(value)) / (high - low)));
  const kept = new Set(mend?.keep_fp32);
  const bars = points.map(({ layer, error, rounding, overflows }, index) => {
    const lost = error === undefined;
    const peak = lost ? top : y(error);
    const words = [lost ? "NaN or infinite" : `error ${number(error)}`, overflows && "overflows",
      rounding !== undefined && `rounding explains ${number(rounding)}`, kept.has(layer.name) && "keep in fp32"];
    const sign = overflows ? "▲" : lost && (index === 0 || "error" in points[index - 1]) && "×";
    return svg("g", {}, svg("title", {}, `${layer.position}. ${layerName(layer)}: ${words.filter(Boolean).join(", ")}`),
      svg("rect", {
        class: overflows || layer.position === found?.position ? "over" : "plot", "fill-opacity": lost ? 0.3 : 1,
        x: x(layer) - bar / 2, y: peak, width: bar, height: top + height - peak,
      }),
      sign && svg("text", { class: "over", x: x(layer), y: top - 3, "text-anchor": "middle" }, sign));
  });
  const rounded = points.filter((p) => p.rounding > 0);
  const line = rounded.map((p, index) => `${index ? "L" : "M"}${x(p.layer)} ${y(p.rounding)}`).join("");
  const decades = Array.from({ length: high - low + 1 }, (_, index) => low + index)
    .map((power) => svg("text", { x: left - 5, y: y(10 ** power) + 4, "text-anchor": "end" }, `1e${power}`));
  const places = [...new Set([0, 0.25, 0.5, 0.75, 1].map((share) => 1 + Math.round(share * (depth - 1))))]
    .map((position) => svg("text", { x: x({ position }), y: top + height + 14, "text-anchor": "middle" }, position));
  const late = found?.position > depth / 2;
  const flag = found && [svg("line", { class: "rule", x1: x(found), x2: x(found), y1: 2, y2: top + height }),
    svg("text", { class: "over", x: x(found) + (late ? -4 : 4), y: 11, "text-anchor": late ? "end" : "start" },
      layerName(found).slice(-55))];
  const full = left + width + 12;
  return el("figure", { id: "layers" },
    svg("svg", { width: full, viewBox: `0 0 ${full} ${top + height + 18}`, role: "img", "aria-label": "error by layer" },
      svg("rect", { class: "frame", x: left, y: top, width, height }), flag, bars,
      line && svg("path", { class: "expected", d: line }), decades, places),
    el("figcaption", {}, `Relative L2 error after ${points.length} of ${depth} layers, against ${against}, `,
      source === "engine" ? "measured in one more engine that has these tensors as outputs. That undoes fusions."
        : "from emulation, not from an engine.",
      line && " The line is what rounding explains.",
      points.some((p) => p.overflows) && " ▲\u00a0overflows.",
      points.some((p) => p.error === undefined && !p.overflows) && " Pale bars have NaN or infinity; ×\u00a0is where that starts."));
}

function blockChart({ judged }) {
  const [left, top, width, height] = [44, 8, 700, 150];
  const powers = judged.flatMap((b) => [b.error, b.allowed]).filter((v) => v > 0).map(Math.log10);
  const high = Math.min(2, Math.ceil(Math.max(-8, ...powers)));
  const low = Math.max(-9, Math.floor(Math.min(high - 1, ...powers) - 0.3));
  const step = width / judged.length;
  const bar = Math.max(1.5, Math.min(24, step - 1));
  const x = (index) => left + (index + 0.5) * step;
  const y = (value) => top + height * Math.min(1, Math.max(0, (high - Math.log10(value)) / (high - low)));
  const bars = judged.map(({ tensor, origin, nodes, error = Infinity, allowed, used = Infinity }, index) => svg("g", {},
    svg("title", {}, `${index + 1}. ${tensor}${origin ? ` in ${origin}` : ""}: error ${number(error)}`
      + `${allowed ? `, allowed ${number(allowed)}` : ""}\n${nodes.join(", ")}`),
    svg("rect", { class: used > 1 ? "over" : "plot", x: x(index) - bar / 2, y: y(error), width: bar, height: top + height - y(error) })));
  const line = judged.map(({ allowed }, index) => (allowed ? `M${x(index) - step / 2} ${y(allowed)}h${step}` : "")).join("");
  const decades = Array.from({ length: high - low + 1 }, (_, index) => low + index)
    .map((power) => svg("text", { x: left - 5, y: y(10 ** power) + 4, "text-anchor": "end" }, `1e${power}`));
  const places = [...new Set([0, 0.25, 0.5, 0.75, 1].map((share) => Math.round(share * (judged.length - 1))))]
    .map((index) => svg("text", { x: x(index), y: top + height + 14, "text-anchor": "middle" }, index + 1));
  const full = left + width + 12;
  return el("figure", { id: "blocks" },
    svg("svg", { width: full, viewBox: `0 0 ${full} ${top + height + 18}`, role: "img", "aria-label": "error by block" },
      svg("rect", { class: "frame", x: left, y: top, width, height }), bars, svg("path", { class: "expected", d: line }), decades, places),
    el("figcaption", {}, "Relative L2 error of each block, on the inputs that the engine gave it. The lines are what is allowed.",
      judged.at(-1).used > 1 && " The last block is wrong, and those after it were not judged."));
}

function whereabouts(location) {
  const { summary, subgraph, overflows, noisiest, mend, notes, incomplete, builds } = location;
  const layers = (size) => `${size} ${size === 1 ? "layer" : "layers"}`;
  const quoted = (text) => (/^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'"'"'`)}'`);
  return el("div", { id: "location" }, el("h3", {}, "Where it goes wrong"), el("p", {}, el("b", {}, summary)),
    subgraph && [el("p", {}, `The smallest subgraph found to fail on its real inputs has ${layers(subgraph.size)}: `,
      subgraph.size > subgraph.layers.length && "…, ", subgraph.layers.map(layerName).join(", "), "."),
    el("pre", {}, subgraph.departure)],
    overflows.length > 0 && table(["overflows at", "tensor", "reaches", "the format ends at"],
      overflows.map((o) => [layerName(o.layer), o.tensor, number(o.magnitude), o.largest])),
    noisiest.length > 0 && table(["layer", "error that it adds (relative L2, emulated)"],
      noisiest.map((p) => [layerName(p.layer), number(p.error)])),
    mend && [el("p", {}, `With ${layers(mend.keep_fp32.length)} kept in fp32`, mend.confirmed
      ? ", a new engine passes on these inputs:" : " the emulation passes, but no engine confirmed it:"),
    el("pre", {}, `--keep-fp32 ${quoted(mend.keep_fp32.join(","))}`)],
    notes.map((note) => el("p", {}, note)),
    incomplete.map((cause) => el("p", { class: "warn" }, `⚠ The search is incomplete: ${cause}`)),
    location.chart && layerChart(location),
    builds > 0 && el("p", { class: "soft" }, `The search took ${builds} ${builds === 1 ? "build" : "builds"}.`));
}

function select(result, reveal) {
  selected = result;
  for (const button of document.querySelectorAll("button.mark")) {
    button.setAttribute("aria-pressed", button.dataset.name === result.name);
  }
  const { failure, runtime, evidence } = result;
  const change = changes.get(result.name);
  const facts = [
    `${result.label}, ${result.examples} ${result.examples === 1 ? "input" : "inputs"} compared`,
    runtime && `${runtime.package} ${runtime.version} on ${runtime.device ?? "no GPU"}`,
    result.coverage,
    result.native_device === "gpu" && "native result on the GPU",
    evidence && `precision: ${evidence.ran ? `${evidence.ran}, ` : ""}${evidence.kind}`,
    failure && Object.entries(failure.shapes).map(([name, shape]) => `${name} [${shape.join(", ")}]`).join(", "),
    result.tolerance?.reason && `tolerance overridden: ${result.tolerance.reason}`,
  ];
  const metrics = Object.entries(result.metrics).map(([name, m]) =>
    [name, number(m.max_abs), number(m.relative_l2), m.cosine.toFixed(6), percent(m.used)]);
  const before = data.diff?.before[result.name];
  put("detail", el("h2", {}, shortName(result.name)),
    result.description && el("p", {}, result.description),
    el("p", { class: "soft" }, facts.filter(Boolean).join(" · ")),
    change && el("p", {}, el("b", {}, change.kind), before && ` (was ${before})`,
      !result.message && `: ${change.detail}`),
    result.stage && chain(result),
    result.message && el("pre", {}, result.message),
    metrics.length > 0 && table(["output", "max abs", "relative L2", "cosine", "tolerance used"], metrics),
    result.scores.map((line) => el("p", {}, line)),
    failure?.picture && el("div", { class: "figures" },
      histogram(failure.picture, failure.departure?.allowed), heatMap(failure.picture)),
    result.blocks && el("div", {}, el("h3", {}, "Block by block"),
      result.worth.map((line) => el("p", {}, `${line[0].toUpperCase()}${line.slice(1)}.`)),
      result.blocks.judged.length > 0 && blockChart(result.blocks)),
    result.predicted.length > 0 && [el("h3", {}, "Prediction"), el("pre", {}, result.predicted.join("\n"))],
    failure?.location && whereabouts(failure.location),
    failure?.replay && [el("h3", {}, "Replay"), el("pre", { id: "replay" }, failure.replay)]);
  if (reveal) byId("detail").focus();
}

function sparkline(points) {
  const step = Math.min(24, 400 / points.length);
  const x = (index) => 6 + index * step;
  const y = ([, , used]) => 34 - 24 * Math.min(used, 1.15);
  const path = points.map((p, i) => (p?.[1] ? `${points[i - 1]?.[1] ? "L" : "M"}${x(i)} ${y(p)}` : "")).join("");
  const dots = points.map((point, index) => {
    const words = svg("title", {}, `${data.trend.dates[index]}: ` + (point
      ? `${point[0]} failed, ${point[1]} ran, ${percent(point[2])} of the tolerance used` : "not run"));
    if (point?.[1] && !point[0]) return svg("circle", { class: "plot", cx: x(index), cy: y(point), r: 3 }, words);
    const place = { x: x(index), y: point?.[0] ? 11 : 36, "text-anchor": "middle" };
    return point?.[0] ? svg("text", { ...place, class: "over" }, "✗", words) : svg("text", place, "–", words);
  });
  const width = x(points.length);
  return svg("svg", { width, viewBox: `0 0 ${width} 40`, role: "img", "aria-label": "trend" },
    svg("line", { class: "rule", x1: 0, x2: width, y1: 10, y2: 10 }), svg("path", { class: "path", d: path }), dots);
}

function showTrend() {
  const { dates, cases } = data.trend;
  const row = ([name, points]) => [shortName(name), sparkline(points),
    points.at(-1)?.[1] ? percent(points.at(-1)[2]) : "–", points.filter((p) => p?.[0]).length];
  put("trend", el("h2", {}, "Trend"),
    el("p", { class: "soft" }, `The largest share of tolerance used in ${dates.length} runs, ${dates[0]} to `
      + `${dates.at(-1)}. The dashed line is 100%; ✗ marks a run that failed, and – one that compared nothing.`),
    paged(Object.entries(cases), (some) => table(["case", "trend", "latest", "failed runs"], some.map(row)), 30));
}

function showEnvironment() {
  const { packages, gpus, ...host } = data.environment;
  put("environment", el("h2", {}, "Environment"),
    el("p", {}, `parity ${host.parity}, Python ${host.python}, ${host.platform}`),
    gpus.map((gpu) => el("p", {}, `${gpu.name}, compute capability ${gpu.capability}, driver ${gpu.driver}`)),
    Object.entries(packages).map(([role, versions]) => el("details", {}, el("summary", {}, role),
      table(["package", "version"], Object.entries(versions)))));
}

put("notes", data.notes.map((note) => el("li", { class: "warn" }, `⚠ ${note}`)));
put("facts", data.facts.join(" · "));
if (data.diff) showChanges();
showFilters();
showMatrix(ROWS);
if (data.trend) showTrend();
showEnvironment();
const oneModel = new Set(data.results.map((r) => r.case)).size === 1;
const first = data.results.find((r) => changes.get(r.name)?.kind === "newly failing")
  ?? data.results.find((r) => r.failed)
  ?? data.results.findLast((r) => r.blocks?.judged.length)
  ?? data.results.findLast((r) => r.predicted.length || (oneModel && r.examples));
if (first) select(first, false);
if (oneModel && !data.diff) byId("changes").after(byId("detail"));
