import { button, el, hideTip, swatch } from "./dom.js";

let showRoute;
// In a notebook's frame, the address is the notebook's.
const hasAddress = location.protocol !== "about:";

/** Opens a view, as in "memory", or one kernel, as in "kernels/12". */
export function go(route) {
  if (hasAddress && location.hash !== `#${route}`) history.pushState(null, "", `#${route}`);
  showRoute(route);
}

export function kernelLink(kernel) {
  const label = [
    swatch(kernel.bound),
    el("span.name", kernel.name),
    el("span.muted", kernel.kernel),
  ];
  return button(label, () => go(`kernels/${kernel.id}`), ".link");
}

/** Each view is {id, name, badge, draw}, and is drawn when it is first opened. */
export function startViews(views) {
  const tabs = document.getElementById("tabs");
  for (const view of views) {
    view.tab = el(
      "button",
      { type: "button", role: "tab", id: `tab-${view.id}`, onclick: () => go(view.id) },
      view.name,
      view.badge > 0 && el("span.badge", view.badge),
    );
    tabs.append(view.tab);
  }
  tabs.addEventListener("keydown", (event) => {
    const at = views.findIndex((view) => view.tab === event.target);
    const to = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: -1 }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    const view = views.at(to % views.length);
    go(view.id);
    view.tab.focus();
  });
  showRoute = (route) => {
    const [id, item] = route.split("/");
    const shown = views.find((view) => view.id === id) ?? views[0];
    hideTip();
    if (!shown.panel) {
      shown.content = shown.draw();
      const attributes = {
        role: "tabpanel",
        "aria-labelledby": shown.tab.id,
        "data-view": shown.id,
      };
      shown.panel = el(".view", attributes, shown.content);
      document.getElementById("views").append(shown.panel);
    }
    for (const view of views) {
      view.tab.ariaSelected = view === shown;
      view.tab.tabIndex = view === shown ? 0 : -1;
      if (view.panel) view.panel.hidden = view !== shown;
    }
    scrollTo(0, 0);
    if (item !== undefined) shown.content.reveal?.(Number(item));
  };
  addEventListener("hashchange", () => showRoute(location.hash.slice(1)));
  showRoute(location.hash.slice(1));
}
