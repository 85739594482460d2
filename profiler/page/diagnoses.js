import { meter } from "./charts.js";
import { card, clock, el, withCode } from "./dom.js";
import { percent, seconds } from "./format.js";
import { kernelLink } from "./navigation.js";
import { csvButton } from "./table.js";

export function savingOf(found) {
  if (found.is_masked) return `${seconds(found.device_saving_seconds)} once the host keeps up`;
  const share = found.is_outside_step ? "if not resident" : `(${percent(found.saving_share)})`;
  return `saves ${seconds(found.saving_seconds)} ${share}`;
}

function savingBox(found, step) {
  if (found.is_masked) {
    const note = "once the host keeps up; until then the device would only wait longer";
    return el(
      ".gain.masked",
      el(".value", seconds(found.device_saving_seconds)),
      el("small", note),
    );
  }
  const whole = found.is_outside_step ? `a ${step} with these transfers` : `each ${step}`;
  return el(
    ".gain",
    el(".value", seconds(found.saving_seconds)),
    meter(found.saving_share, "good"),
    el("small", `saved: ${percent(found.saving_share)} of ${whole}`),
  );
}

function findingCard(found, rank, profile) {
  const kernels = found.kernels.map((id) => el("li", kernelLink(profile.kernelsById.get(id))));
  return el(
    "section.card.finding",
    { tabindex: -1, "data-kind": found.kind },
    el("span.rank", rank + 1),
    el(
      "",
      el("h2", found.title),
      el("p", found.evidence),
      el("p.remedy", el("b", "Remedy. "), withCode(found.remedy)),
      kernels.length > 0 && el("ul.rows.plain", kernels),
    ),
    savingBox(found, profile.host ? "step" : "call"),
  );
}

function checkLine({ name, found, remark }) {
  const outcome = found > 0 ? "Found: see above." : remark ? "" : "Nothing to gain.";
  return [el("dt", name), el(found > 0 ? "dd" : "dd.muted", `${outcome} `, withCode(remark))];
}

export function diagnosesView(profile) {
  const cards = profile.diagnoses.map((found, rank) => findingCard(found, rank, profile));
  const intro =
    cards.length > 0
      ? "Each saving comes from pricing the program or the host with that one change. Savings overlap, so do not add them up."
      : "None of the checks found time to save.";
  const view = el(
    ".flow",
    el(
      ".toolbar",
      el("p.muted", intro),
      clock("device"),
      csvButton("diagnoses", profile.diagnoses),
    ),
    cards,
    card("What was checked", "", el("dl.checks", profile.checks.map(checkLine))),
  );
  view.reveal = (rank) => cards[rank]?.focus();
  return view;
}
