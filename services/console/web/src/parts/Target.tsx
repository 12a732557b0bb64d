// A target: the link to its view, its name and its health.

import type { JSX } from "preact";

import type { Api } from "../api";

export const targetLink = (key: string, kind: Api["TargetKind"]): string =>
  ({ job: `#/jobs/${key}`, broker: "#/tiers", nodes: "#/nodes" })[kind];

export function Named({ target, href }: { target: Api["Target"]; href?: string }): JSX.Element {
  return (
    <span class="named">
      {href ? <a href={href}>{target.name}</a> : target.name} <small class="muted">{target.cluster}</small>
    </span>
  );
}

const HEALTH: Record<Api["Health"], [tone: string, label: string]> = {
  late: ["bad", "Late"],
  at_risk: ["warn", "At risk"],
  unknown: ["", "Unknown"],
  fine: ["good", "Fine"],
  ended: ["", "Ended"],
};

export function Health({ of }: { of: Api["Health"] }): JSX.Element {
  return <span class={`badge ${HEALTH[of][0]}`}>{HEALTH[of][1]}</span>;
}
