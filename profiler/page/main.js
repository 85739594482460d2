import { comparisonViews } from "./comparison.js";
import { diagnosesView } from "./diagnoses.js";
import { hostView } from "./host.js";
import { kernelsView } from "./kernels.js";
import { memoryView } from "./memory.js";
import { startViews } from "./navigation.js";
import { podView } from "./pod.js";
import { rooflineView } from "./roofline.js";
import { summaryView } from "./summary.js";
import { timelineView } from "./timeline.js";

function profileViews(profile) {
  profile.kernelsById = new Map(profile.kernels.map((kernel) => [kernel.id, kernel]));
  const views = {
    Summary: summaryView,
    Diagnoses: diagnosesView,
    Timeline: timelineView,
    Kernels: kernelsView,
    Roofline: rooflineView,
    Memory: memoryView,
    Host: hostView,
    Pod: podView,
  };
  return Object.entries(views).map(([name, view]) => ({
    id: name.toLowerCase(),
    name,
    badge: view === diagnosesView ? profile.diagnoses.length : 0,
    draw: () => view(profile),
  }));
}

function followTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const toggle = document.getElementById("theme");
  const apply = (isDark) => {
    document.documentElement.dataset.theme = isDark ? "dark" : "light";
    toggle.textContent = isDark ? "Light theme" : "Dark theme";
    dispatchEvent(new Event("themechange"));
  };
  system.addEventListener("change", () => apply(system.matches));
  toggle.addEventListener("click", () => apply(document.documentElement.dataset.theme !== "dark"));
  apply(system.matches);
}

function start(data) {
  const isProfile = data.format === "systola-profile";
  const title = isProfile ? data.title : `${data.before.file} → ${data.after.file}`;
  document.title = `${title} · Systola`;
  document.getElementById("title").textContent = title;
  if (isProfile) {
    const devices = data.pod ? `${data.pod.devices} × ` : "";
    document.getElementById("subtitle").textContent = devices + data.chip;
  }
  followTheme();
  startViews(isProfile ? profileViews(data) : comparisonViews(data));
}

start(JSON.parse(document.getElementById("data").textContent));
