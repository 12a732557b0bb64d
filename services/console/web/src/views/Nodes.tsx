import type { JSX } from "preact";

import type { Api } from "../api";
import { bytes, counted, figure, watts } from "../format";
import { ChangeCard } from "../parts/Change";
import { TargetPause } from "../parts/Orders";
import { Card, Empty, Heading, Loaded, Sentences } from "../parts/Page";
import { targetLink } from "../parts/Target";
import { usePoll } from "../poll";

const HUES = 6;
const MOST_GUESTS = 8;

export function Nodes(): JSX.Element {
  const list = (all: Api["ClusterNodes"][]): JSX.Element =>
    all.length > 0 ? (
      <>
        {all.map((it) => (
          <Cluster key={it.summary.key} {...it} />
        ))}
      </>
    ) : (
      <Empty title="No Flink or Storm cluster is known">
        Its TaskManagers or supervisors appear here, with the jobs on each.
      </Empty>
    );
  return (
    <>
      <Heading title="Nodes" about="Where each job runs" />
      <Loaded polled={usePoll<Api["ClusterNodes"][]>("nodes", 4000)}>{list}</Loaded>
    </>
  );
}

function Cluster({ summary, findings, nodes, released }: Api["ClusterNodes"]): JSX.Element {
  const jobs = [...new Set(nodes?.flatMap((it) => it.guests.map((guest) => guest.key)))].sort();
  const hues = new Map(jobs.map((key, at) => [key, `hue-${at % HUES}`]));
  return (
    <Card title={summary.target.cluster} aside={<TargetPause of={summary} />}>
      <p>
        {nodes ? `${counted(nodes.length, "node")} running` : "There is no fresh reading of its nodes"}
        {summary.power && `, drawing ${watts(summary.power.watts)} (${summary.power.basis})`}.
      </p>
      <div class="muted">
        <Sentences all={findings} />
      </div>
      {summary.change && <ChangeCard change={summary.change} />}
      <div class="nodes">
        {nodes?.map((it) => (
          <Node key={it.node.id} {...it} hues={hues} />
        ))}
        {released.map((name) => (
          <article key={name} class="card released">
            <h3>{name}</h3>
            <small class="muted">In the pool, and not running</small>
          </article>
        ))}
      </div>
    </Card>
  );
}

function Node({ node, guests, hues }: Api["NodeRow"] & { hues: Map<string, string> }): JSX.Element {
  const largest = guests.toSorted((a, b) => b.slots - a.slots);
  return (
    <article class="card">
      <h3>{node.id}</h3>
      <small class="muted">
        {node.host} · {node.cpu === null ? "" : `${node.cpu.toFixed(2)} of `}
        {counted(node.cores, "core")} · {bytes(node.memory)}
      </small>
      <div class="slots" aria-hidden="true">
        {largest.map((it) => (
          <i key={it.key} class={hues.get(it.key)} style={{ width: `${(100 * it.slots) / node.slots}%` }} />
        ))}
      </div>
      <ul>
        {largest.slice(0, MOST_GUESTS).map((it) => (
          <li key={it.key}>
            <span class="apart key">
              <span>
                <i class={hues.get(it.key)} /> <a href={targetLink(it.key, "job")}>{it.name}</a>
              </span>
              <span>{counted(it.slots, "slot")}</span>
            </span>
            <small class="muted">
              {Object.entries(it.executors)
                .map(([name, count]) => `${name} ×${count}`)
                .join(", ")}
            </small>
          </li>
        ))}
        {guests.length > MOST_GUESTS && (
          <li class="muted">and {counted(guests.length - MOST_GUESTS, "more job")}</li>
        )}
      </ul>
      <small class="muted">
        {figure(node.free_slots)} of {counted(node.slots, "slot")} free
      </small>
    </article>
  );
}
