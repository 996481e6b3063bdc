// Text from the model is only ever put into text nodes.
"use strict";

const { name, signature, kernels, functions, buffers } = JSON.parse(byId("data").textContent);
const ROW = 24;
const STAGES = [
  ["HLO", (kernel) => kernel.hlo],
  ["Loop IR", (kernel) => functions[kernel.function].loops],
  ["LLVM IR", (kernel) => functions[kernel.function].llvm],
  ["Assembly", (kernel) => functions[kernel.function].assembly],
];
const TOKENS =
  /(?<comment>(?:\/\/|;|#) .*)|(?<value>[%@][\w.-]+)|(?<type>\b(?:pred|[sufci]\d+|bf16|float|double|ptr)(?:x\d+)?\b)|(?<number>(?<![\w.])-?\d[\w.]*)/g;

const timed = kernels.some((kernel) => kernel.timing);
const cost = (kernel) => (timed ? kernel.timing.seconds : kernel.flops);
const total = (of) => kernels.reduce((sum, kernel) => sum + of(kernel), 0);
const arenaBytes = buffers.reduce((most, buffer) => Math.max(most, buffer.offset + buffer.bytes), 0);
const edges = kernels.flatMap((kernel, to) => kernel.producers.map((from) => ({ from, to })));
let selected = 0;

function byId(id) {
  return document.getElementById(id);
}

function html(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function svg(parent, tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  return parent.appendChild(element);
}

function scaled(value, units) {
  let unit = 0;
  for (; value >= 999.5 && unit + 1 < units.length; unit++) value /= 1000;
  return Number(value.toPrecision(3)) + units[unit];
}
const amount = (count) => scaled(count, ["", "k", "M", "G", "T"]);
const size = (bytes) => scaled(bytes, [" B", " kB", " MB", " GB"]);
const duration = (seconds) => scaled(seconds * 1e9, [" ns", " µs", " ms", " s"]);
const shapes = (from, to) => `${from.join(", ") || "nothing"} → ${to.join(", ")}`;

function drawHeader() {
  document.title = `${name} · firnc`;
  byId("model").textContent = name;
  const time = timed ? [duration(total(cost))] : [];
  const figures = [`${kernels.length} kernels`, `${amount(total((kernel) => kernel.flops))} FLOPs`];
  byId("totals").textContent = [...figures, ...time, shapes(...signature)].join("  ·  ");
}

// The kernels in their order, with an arc from each to those that read its results.
function drawGraph() {
  const most = kernels.reduce((most, kernel) => Math.max(most, cost(kernel)), 0) || 1;
  const canvas = byId("edges");
  const [x, y] = [62, (index) => (index + 0.5) * ROW];
  canvas.setAttribute("width", x + 8);
  canvas.setAttribute("height", kernels.length * ROW);
  for (const edge of edges) {
    const bend = x - Math.min(80, 22 * Math.log2(Math.abs(edge.to - edge.from)));
    const [from, to] = [y(edge.from), y(edge.to)];
    edge.path = svg(canvas, "path", { d: `M${x} ${from}C${bend} ${from} ${bend} ${to} ${x} ${to}` });
  }
  kernels.forEach((kernel, index) => {
    kernel.dot = svg(canvas, "circle", { cx: x, cy: y(index), r: 3.5 });
    kernel.row = html(
      "li",
      { title: kernel.name, style: `--depth: ${kernel.depth}`, onclick: () => go(index) },
      html("span", { className: "name" }, kernel.name),
      html("span", { className: "cost" }, (timed ? duration : amount)(cost(kernel))),
      html("span", { className: "bar", style: `width: ${(100 * cost(kernel)) / most}%` }),
    );
    byId("kernels").append(kernel.row);
  });
}

// Time runs to the right, a kernel at a time, and addresses run upwards.
function drawArena() {
  const arena = byId("arena");
  arena.setAttribute("viewBox", `0 0 ${kernels.length} 1`);
  for (const buffer of buffers) {
    const [start, end] = buffer.live;
    const [y, height] = [1 - (buffer.offset + buffer.bytes) / arenaBytes, buffer.bytes / arenaBytes];
    buffer.box = svg(arena, "rect", { x: start, width: end - start, y: y || 0, height: height || 0 });
    svg(buffer.box, "title", {}).textContent = `${buffer.name}: ${size(buffer.bytes)}`;
  }
  svg(arena, "rect", { id: "now", class: "now", width: 1, height: 1 });
  arena.onclick = ({ clientX }) => {
    const { left, width } = arena.getBoundingClientRect();
    go(Math.floor(((clientX - left) / width) * kernels.length));
  };
}

function drawStages() {
  for (const [title] of STAGES) {
    const pane = html("section", {}, html("h3", {}, title, html("span", {})), html("pre", { tabIndex: 0 }));
    byId("stages").append(pane);
    addToggle(title, true, (on) => (pane.hidden = !on));
  }
  addToggle("Wrap lines", false, (on) => byId("stages").classList.toggle("wrapped", on));
}

function addToggle(title, checked, change) {
  const box = html("input", { type: "checkbox", checked, onchange: () => change(box.checked) });
  byId("toggles").append(html("label", {}, box, title));
}

// A listing can have many thousands of lines, so each hundred is coloured when it comes into view.
const colourer = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    colourer.unobserve(target);
    const text = target.textContent;
    const parts = [];
    let done = 0;
    for (const { 0: token, index, groups } of text.matchAll(TOKENS)) {
      const className = Object.keys(groups).find((kind) => groups[kind]);
      parts.push(text.slice(done, index), html("span", { className }, token));
      done = index + token.length;
    }
    target.replaceChildren(...parts, text.slice(done));
  }
});

function showCode(pane, text) {
  const lines = text.trimEnd().split("\n");
  const code = pane.querySelector("pre");
  pane.querySelector("h3 span").textContent = `${lines.length} lines`;
  code.replaceChildren();
  code.scrollTo(0, 0);
  for (let line = 0; line < lines.length; line += 100) {
    colourer.observe(code.appendChild(html("div", {}, lines.slice(line, line + 100).join("\n") + "\n")));
  }
}

function showFacts(kernel, index) {
  const links = (indices) => indices.map((other) => html("a", { href: anchor(other) }, kernels[other].name));
  const { seconds, gflops, gbytes_per_second: bandwidth, roofline } = kernel.timing ?? {};
  const speed = () =>
    `${duration(seconds)}, ${gflops.toFixed(1)} GFLOP/s, ${bandwidth.toFixed(1)} GB/s, ` +
    `${Math.round(100 * roofline)}% of its roofline`;
  const facts = [
    ["Shapes", [shapes(kernel.arguments, kernel.results)]],
    ["Work", [`${amount(kernel.flops)} FLOPs on ${size(kernel.bytes)}`]],
    ["Time", timed ? [speed()] : []],
    ["Schedule", [kernel.schedule]],
    ["Fusion stops", [kernel.boundary]],
    ["Source nodes", [kernel.nodes.join(", ")]],
    ["Reads", links(kernel.producers)],
    ["Read by", links(edges.filter((edge) => edge.from === index).map((edge) => edge.to))],
  ].filter(([, parts]) => parts.some(Boolean));
  byId("kernel").textContent = kernel.name;
  byId("facts").replaceChildren(...facts.flatMap(([term, parts]) => [html("dt", {}, term), html("dd", {}, ...parts)]));
}

function select(index) {
  const kernel = kernels[index];
  for (const element of document.querySelectorAll(".on")) element.classList.remove("on");
  const live = buffers.filter(({ live: [start, end] }) => start <= index && index < end);
  const touching = edges.filter(({ from, to }) => from === index || to === index);
  const marked = [kernel.row, kernel.dot, ...live.map((b) => b.box), ...touching.map((e) => e.path)];
  for (const element of marked) element.classList.add("on");
  kernel.row.scrollIntoView({ block: "nearest" });

  const liveBytes = live.reduce((sum, buffer) => sum + buffer.bytes, 0);
  byId("arena-caption").textContent = `The arena over time: ${size(liveBytes)} of ${size(arenaBytes)} in use here`;
  byId("now").setAttribute("x", index);
  showFacts(kernel, index);
  colourer.disconnect();
  STAGES.forEach(([, text], stage) => showCode(byId("stages").children[stage], text(kernel)));
  selected = index;
}

// The address holds the selection, so that a link can name a kernel and Back works.
function anchor(index) {
  return `#${encodeURIComponent(kernels[index].name)}`;
}

function go(index) {
  if (!kernels[index]) return;
  history.pushState(null, "", anchor(index));
  select(index);
}

function follow() {
  select(Math.max(0, kernels.findIndex((_, index) => anchor(index) === location.hash)));
}

// Moves to the next kernel that the search has not dimmed.
function step(direction) {
  let index = selected + direction;
  while (kernels[index]?.row.classList.contains("dim")) index += direction;
  go(index);
}

function listen() {
  const search = byId("search");
  search.oninput = () => {
    const wanted = search.value.toLowerCase();
    const matches = ({ name, nodes }) => [name, ...nodes].some((text) => text.toLowerCase().includes(wanted));
    for (const kernel of kernels) kernel.row.classList.toggle("dim", !matches(kernel));
    if (!matches(kernels[selected])) go(kernels.findIndex(matches));
  };
  const keys = { ArrowDown: () => step(1), ArrowUp: () => step(-1), "/": () => search.focus() };
  document.onkeydown = (event) => {
    const isTyping = event.target === search && event.key === "/";
    if (!keys[event.key] || isTyping || event.target.tagName === "PRE") return;
    event.preventDefault();
    keys[event.key]();
  };
  window.onhashchange = follow;
}

drawHeader();
if (kernels.length > 0) {
  drawGraph();
  drawArena();
  drawStages();
  listen();
  follow();
}
