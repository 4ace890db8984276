"use strict";
// Text goes back into the page only as text nodes, so no name can become markup.

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const links = all("nav a");
const search = document.querySelector("nav input");
const footer = document.querySelector("footer");
const HINT = "Point at a line, call or block to see its code. Click to keep it.  / find   [ ] passes   Esc clear";

// Each group's name is the class of what it matches.
const TOKENS = {
  source: /(?<offset>^ *\d+)/g,
  code: /(?<offset>^ *\w+:)|(?<note>; .*)|(?<op>(?<=^ *\w+: +)\S+)|(?<symbol>@\S+)|(?<target>(?<=: +(?:j\w+|b|b\.\w+|[ct]bn?z .*,) )0x\w+)|(?<number>#?-?\b\d\w*)/g,
  ir: /(?<symbol>@[^\s(,]+)|(?<target>(?<=.)\bb\d+\b)|(?<type>: ?(?:[if]\d\d|ref)\b)|(?<op>(?<== |^ {4})[a-z_]+(?![\w:])|^func)|(?<number>-?\b\d[\w.]*)/g,
};

function element(tag, className, text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

function colour(line, tokens) {
  const text = line.textContent;
  let done = 0;
  line.textContent = "";
  for (const match of text.matchAll(tokens)) {
    const kind = Object.keys(match.groups).find(name => match.groups[name] !== undefined);
    line.append(text.slice(done, match.index), element("span", kind, match[0]));
    done = match.index + match[0].length;
  }
  line.append(text.slice(done));
}

// Turns a listing into one element for each line. A run of lines is laid out and coloured only once
// it comes into view, so that a huge function opens quickly.
function split(pre, tokens) {
  const RUN = 200;
  const texts = pre.textContent.split("\n").slice(0, -1);
  const lines = texts.map(text => element("div", "line", text));
  pre.textContent = "";
  pre.style.setProperty("--columns", texts.reduce((most, text) => Math.max(most, text.length), 0));
  for (let start = 0; start < lines.length; start += RUN) {
    const [run, own] = [element("div", "run"), lines.slice(start, start + RUN)];
    run.style.setProperty("--lines", own.length);
    run.append(...own);
    pre.append(run);
    new IntersectionObserver((entries, observer) => {
      if (!entries.some(entry => entry.isIntersecting)) return;
      observer.disconnect();
      own.forEach(line => colour(line, tokens));
    }).observe(run);
  }
  return lines;
}

function reveal(node) {
  const body = node.closest(".body");
  const [inner, outer] = [node.getBoundingClientRect(), body.getBoundingClientRect()];
  if (inner.top < outer.top || inner.bottom > outer.bottom) body.scrollTop += inner.top - outer.top - outer.height / 3;
  if (node.matches(".block")) body.scrollLeft += inner.left - outer.left - (outer.width - inner.width) / 2;
}

// One function. Every line, call and block is tied to the source positions that it stands for.
class View {
  constructor(section) {
    this.section = section;
    this.places = new Map();
    this.placesOf = new Map();
    this.marked = { hover: [], picked: [] };
    this.tabs = all("[data-version]", section);
    this.listings = all(".ir pre", section);
    this.graphs = all(".graph .body > *", section);
    this.labels = [];

    const rows = all(".source pre", section).flatMap(pre => split(pre, TOKENS.source));
    const calls = Map.groupBy(all(".call", section), call => call.dataset.call);
    all(".call.inlined", section).forEach((call, index) => {
      call.style.setProperty("--copy", `oklch(0.7 0.15 ${(150 + index * 137) % 360})`);
    });
    for (const record of section.querySelector(".places").textContent.split("\n").slice(0, -1)) {
      const [pos, rowList, callList, text] = record.split("\t");
      const numbers = list => list.split(" ").slice(0, -1);
      const around = numbers(callList).flatMap(number => calls.get(number));
      const tint = around.findLast(call => call.matches(".inlined"))?.style.getPropertyValue("--copy");
      const lines = numbers(rowList).map(row => rows[row]);
      const place = { text, tint, line: lines[0], nodes: [], context: [...lines, ...around] };
      this.places.set(pos, place);
      place.context.forEach(node => this.tie(node, place));
    }
    this.code = this.prepare(section.querySelector(".code pre"), TOKENS.code);
    this.showPass(this.tabs.at(-1));

    section.onmouseover = event => this.mark("hover", event.target.closest(".live"));
    section.onmouseleave = () => this.mark("hover", null);
    section.onclick = event => this.click(event.target);
  }

  tie(node, place) {
    node.classList.add("live");
    if (!this.placesOf.has(node)) this.placesOf.set(node, new Set());
    this.placesOf.get(node).add(place);
  }

  prepare(pre, tokens) {
    const positions = pre.dataset.positions.split(",");
    const lines = split(pre, tokens);
    lines.forEach((line, index) => {
      const place = this.places.get(positions[index]);
      if (!place) return;
      this.tie(line, place);
      place.nodes.push(line);
      if (place.tint) line.style.setProperty("--copy", place.tint);
    });
    return lines;
  }

  prepareVersion(version) {
    const [pre, before] = [this.listings[version], this.listings[version - 1]];
    // A pass renumbers everything, so lines are compared without their numbers.
    const shapes = listing => {
      const positions = listing.dataset.positions.split(",");
      const texts = listing.children.length ? all(".line", listing).map(line => line.textContent) : listing.textContent.split("\n");
      return texts.map((text, index) => positions[index] + text.replace(/\b(v|b|state)\d+/g, "$1"));
    };
    const [own, old] = [shapes(pre), before && Map.groupBy(shapes(before), shape => shape)];
    const blocks = all(".block", this.graphs[version]);
    const labels = (this.labels[version] = []);
    this.prepare(pre, TOKENS.ir).forEach((line, index) => {
      if (/^b\d/.test(line.textContent)) labels.push(line), line.classList.add("label");
      const [place] = this.placesOf.get(line) ?? [];
      if (/^ +state/.test(line.textContent)) line.classList.add("state");
      if (!place) return;
      if (old && !old.get(own[index])?.pop()) line.classList.add("fresh");
      const block = blocks[labels.length - 1];
      if (block) this.tie(block, place), place.nodes.push(block);
    });
    blocks.forEach((block, index) => ((block.label = labels[index]).block = block));
  }

  showPass(tab) {
    if (!tab) return;
    const version = Number(tab.dataset.version);
    this.tabs.forEach(other => other.toggleAttribute("aria-current", other === tab));
    for (const list of [this.listings, this.graphs]) {
      list.forEach((node, index) => node.toggleAttribute("hidden", index !== version));
    }
    if (!this.labels[version]) this.prepareVersion(version);
    [this.tab, this.version] = [tab, version];
    this.pick(this.picked);
    const entry = this.graphs[version].querySelector(".block");
    if (entry && !this.picked) reveal(entry);
  }

  stepPass(by) {
    this.showPass(this.tabs[this.tabs.indexOf(this.tab) + by]);
  }

  // Marks all that shares a position with `node`.
  mark(kind, node) {
    const places = [...(this.placesOf.get(node) ?? [])];
    const context = places.length === 1 ? places[0].context : node?.matches(".line") ? [] : places.flatMap(place => place.line ?? []);
    const related = places.flatMap(place => place.nodes).filter(it => !(node.label && it.label));
    this.marked[kind].forEach(it => it.classList.remove(kind));
    this.marked[kind] = node ? [...new Set([node, ...context, ...related])] : [];
    this.marked[kind].forEach(it => it.classList.add(kind));
    footer.textContent = (places.length === 1 && places[0].text) || HINT;
  }

  pick(node) {
    this.mark("picked", (this.picked = node));
    for (const body of all(".body", this.section).filter(body => node && !body.contains(node))) {
      // Of the source, the innermost line comes first, and of the rest the topmost.
      const marked = body.matches(".source *") ? this.marked.picked : all(".picked", body);
      const first = [node.label, ...marked].find(it => it && body.contains(it) && it.checkVisibility());
      if (first) reveal(first);
    }
  }

  click(target) {
    const node = target.closest(".live");
    if (target.closest("[data-version]")) {
      this.showPass(target.closest("[data-version]"));
    } else if (target.matches(".target")) {
      const text = target.textContent;
      const line = target.closest(".ir")
        ? this.labels[this.version][text.slice(1)]
        : this.code.find(line => line.textContent.trimStart().startsWith(text.slice(2) + ":"));
      if (line) this.pick(line.block ?? line), reveal(line), line.block && reveal(line.block);
    } else if (node && getSelection().isCollapsed) {
      this.pick(node === this.picked ? null : node);
    }
  }
}

const views = new Map();
let view;

// Shows the function that the address names, or else the largest of those that inline most.
function route() {
  const lead = (a, b) => a.dataset.inlined - b.dataset.inlined || a.lastChild.textContent - b.lastChild.textContent;
  const link = links.find(link => link.hash === location.hash) ?? links.reduce((a, b) => (lead(b, a) > 0 ? b : a));
  const section = document.getElementById(link.hash.slice(1));
  links.forEach(other => other.toggleAttribute("aria-current", other === link));
  link.scrollIntoView({ block: "nearest" });
  if (view) view.section.hidden = true;
  section.hidden = false;
  if (!views.has(section)) views.set(section, new View(section));
  view = views.get(section);
}

footer.textContent = HINT;
links.forEach(link => (link.title = `${link.firstChild.textContent}: ${link.lastChild.textContent} bytes`));
search.oninput = () => {
  const wanted = search.value.toLowerCase();
  links.forEach(link => (link.hidden = !link.firstChild.textContent.toLowerCase().includes(wanted)));
};
onkeydown = event => {
  if (event.ctrlKey || event.metaKey) return;
  if (event.target === search) {
    if (event.key === "Enter") links.find(link => !link.hidden)?.click(), search.blur();
  } else if (event.key === "/") {
    event.preventDefault();
    search.select();
  } else if (event.key === "[" || event.key === "]") {
    view?.stepPass(event.key === "[" ? -1 : 1);
  } else if (event.key === "Escape") {
    view?.pick(null);
  }
};
if (links.length > 0) (onhashchange = route)();
