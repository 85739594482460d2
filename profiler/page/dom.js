// Text only ever reaches the page as text nodes, so no name can become markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined || value === false) continue;
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  node.append(...children.flat(3).filter((child) => child || child === 0));
  return node;
}

/** An element, as in el("td.number", {title: "..."}, "12"). The attributes may be left out. */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag || "div");
  node.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  return fill(node, attributes, children);
}

export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function button(label, onclick, classes = "") {
  return el(`button${classes}`, { type: "button", onclick }, label);
}

export function card(title, aside, ...children) {
  return el("section.card", el(".card-head", el("h2", title), el(".aside", aside)), children);
}

/** Says which clock a figure is on: "device" or "wall". */
export function clock(which) {
  const [label, title] = {
    device: ["device time", "What the modelled TPU would take"],
    wall: ["wall time", "What the emulator took on the machine that ran it"],
  }[which];
  return el(`span.clock.${which}`, { title }, label);
}

export function figure(label, value, note) {
  return el(".figure", el(".label", label), el(".value", value), el(".note", note));
}

export function swatch(unit) {
  return el("span.swatch", { "data-unit": unit });
}

export function emptyView(title, ...advice) {
  return el("section.card.empty", el("h2", title), el("p.muted", advice.map(withCode)));
}

/** What is in backquotes becomes code. */
export function withCode(text) {
  return text.split("`").map((part, i) => (i % 2 ? el("code", part) : part));
}

/** Buttons of which one is pressed. `options` maps each value to its label. */
export function choice(label, options, chosen, onchange) {
  const group = el(".choice", { role: "group", "aria-label": label });
  group.choose = (value) => {
    for (const each of group.children) each.ariaPressed = each.value === value;
  };
  for (const [value, text] of Object.entries(options)) {
    const option = button(text, () => {
      group.choose(value);
      onchange(value);
    });
    option.value = value;
    group.append(option);
  }
  group.choose(chosen);
  return group;
}

export function showTip(event, title, ...lines) {
  const tip = document.getElementById("tip");
  tip.replaceChildren(el("strong", title), ...lines.filter(Boolean).map((line) => el("", line)));
  tip.hidden = false;
  const x = Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20);
  const below = event.clientY + 18;
  const y = below + tip.offsetHeight > innerHeight ? event.clientY - tip.offsetHeight - 10 : below;
  tip.style.translate = `${Math.max(x, 4)}px ${y}px`;
}

export function hideTip() {
  document.getElementById("tip").hidden = true;
}

/** Calls `draw` with the node's width whenever that changes. */
export function onWidth(node, draw) {
  let drawn = 0;
  new ResizeObserver(() => {
    const width = node.clientWidth;
    if (width === 0 || width === drawn) return;
    drawn = width;
    requestAnimationFrame(() => draw(width));
  }).observe(node);
  return node;
}
