import type { JSX } from "preact";
import { useState } from "preact/hooks";

import type { Api } from "../api";
import { UNKNOWN, capital, counted, figure, rate, span, sum, watts } from "../format";
import { Standing, changeLink } from "../parts/Change";
import { PauseControl } from "../parts/Orders";
import { Card, Choice, Empty, Heading, Loaded, Notice, Stats } from "../parts/Page";
import { type Column, Table, numeric } from "../parts/Table";
import { Health, Named, targetLink } from "../parts/Target";
import { usePoll } from "../poll";

type Summary = Api["Summary"];

const FILTERS = {
  All: () => true,
  "Late or at risk": (it: Summary) => it.health === "late" || it.health === "at_risk",
  "With a change": (it: Summary) => it.change !== null,
};

const used = ({ lag, objective }: Summary): number | null =>
  lag === null || !objective ? null : lag / objective;

function Lag({ of }: { of: Summary }): JSX.Element {
  const share = used(of);
  if (share === null) return <>{UNKNOWN}</>;
  return (
    <>
      {span(of.lag)} <span class="muted">of {span(of.objective)}</span>{" "}
      <meter value={share} low={0.5} high={0.999} optimum={0} aria-hidden="true" />
    </>
  );
}

const COLUMNS: Column<Summary>[] = [
  { title: "Health", cell: (it) => <Health of={it.health} /> },
  {
    title: "Target",
    text: (it) => it.target.name,
    cell: (it) => <Named target={it.target} href={targetLink(it.key, it.kind)} />,
  },
  { title: "Cause", text: (it) => it.state, cell: (it) => <span class="whole">{capital(it.state)}</span> },
  { title: "Lag", number: used, cell: (it) => <Lag of={it} /> },
  numeric("Arriving", (it) => it.arrival, rate),
  numeric("Slots", (it) => it.slots, figure),
  numeric("Power", (it) => it.power?.watts, watts),
  {
    title: "Mode",
    text: (it) => it.mode,
    cell: (it) => (it.pause ? <span class="badge warn">Paused</span> : capital(it.mode)),
  },
  {
    title: "Advice",
    cell: ({ change }) =>
      change ? (
        <span class="row">
          <Standing of={change} /> <a href={changeLink(change)}>{capital(change.gist)}</a>
        </span>
      ) : (
        <span class="muted">None</span>
      ),
  },
];

export function Fleet(): JSX.Element {
  const polled = usePoll<Api["Overview"]>("fleet");
  const fleet = polled.answer?.data;
  return (
    <>
      <Heading
        title="Fleet"
        about={
          fleet &&
          `${counted(fleet.targets.length, "target")} on ${counted(fleet.clusters.length, "cluster")}`
        }
      >
        {fleet && <PauseControl pause={fleet.pause} />}
      </Heading>
      <Loaded polled={polled}>{(it) => <Overview {...it} />}</Loaded>
    </>
  );
}

function Overview({ clusters, targets, absent_services }: Api["Overview"]): JSX.Element {
  const broken = clusters.filter((it) => it.error !== null);
  return (
    <>
      {absent_services.length > 0 && <Notice tone="warn">Not running: {absent_services.join(", ")}.</Notice>}
      {broken.map((it) => (
        <Notice key={it.name} tone="bad">
          The cluster <strong>{it.name}</strong> cannot be read: {it.error}.
        </Notice>
      ))}
      {targets.length > 0 && <Totals clusters={clusters} targets={targets} />}
      {targets.length > 0 && <Targets all={targets} />}
      {targets.length === 0 && (
        <Empty title={clusters.length > broken.length ? "No job is running" : "No cluster has been read yet"}>
          A job appears here within a poll of being submitted. <code>tidegate doctor</code> checks each
          cluster.
        </Empty>
      )}
    </>
  );
}

function Totals({ clusters, targets }: Pick<Api["Overview"], "clusters" | "targets">): JSX.Element {
  const count = (test: (it: Summary) => unknown): number => targets.filter(test).length;
  const late = count((it) => it.health === "late");
  const waiting = count((it) => it.change?.can_approve);
  const slots = clusters.flatMap((it) => it.slots ?? []);
  const powers = [...clusters, ...targets.filter((it) => it.kind === "broker")].flatMap(
    (it) => it.power ?? [],
  );
  const basis = powers.every((it) => it.basis === "measured") ? "measured" : "modelled";
  return (
    <Stats
      all={[
        {
          label: "Over their objective",
          value: figure(late),
          tone: late > 0 && "bad",
          note: `${figure(count((it) => it.health === "at_risk"))} at risk, ${figure(count((it) => it.health === "unknown"))} unknown`,
        },
        {
          label: "Awaiting approval",
          value: figure(waiting),
          tone: waiting > 0 && "warn",
          note: `of ${counted(
            count((it) => it.change),
            "open change",
          )}`,
        },
        {
          label: "Slots in use",
          value: figure(slots.length > 0 ? sum(slots.map((it) => it.total - it.free)) : null),
          note: slots.length > 0 ? `of ${figure(sum(slots.map((it) => it.total)))}` : "not known",
        },
        {
          label: "Power",
          value: watts(powers.length > 0 ? sum(powers.map((it) => it.watts)) : null),
          note: powers.length > 0 ? basis : "not known",
        },
      ]}
    />
  );
}

function Targets({ all }: { all: Summary[] }): JSX.Element {
  const [filter, setFilter] = useState<keyof typeof FILTERS>("All");
  const [search, setSearch] = useState("");
  const wanted = search.trim().toLowerCase();
  const rows = all
    .filter(FILTERS[filter])
    .filter((it) => `${it.target.cluster}/${it.target.name} ${it.state}`.toLowerCase().includes(wanted));
  const options = Object.keys(FILTERS).map((it): [typeof filter, string] => [it as typeof filter, it]);
  const controls = (
    <>
      <input
        type="search"
        aria-label="Search"
        placeholder="Search by name or cause"
        value={search}
        onInput={(event) => setSearch(event.currentTarget.value)}
      />
      <Choice label="Show" options={options} value={filter} onChange={setFilter} />
    </>
  );
  return (
    <Card title="Targets" aside={controls}>
      {rows.length > 0 ? (
        <Table label="Targets" columns={COLUMNS} rows={rows} id={(it) => it.key} />
      ) : (
        <p class="muted">No target matches.</p>
      )}
      <small class="muted">A job's power is its modelled share of what the nodes draw above idle.</small>
    </Card>
  );
}
