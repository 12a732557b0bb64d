// Each broker's replicas as a heat map, with a row for each tier.

import type { JSX } from "preact";
import { useState } from "preact/hooks";

import type { Api } from "../api";
import { bytes, capital, counted, figure, percent, speed, sum } from "../format";
import { ChangeCard } from "../parts/Change";
import { TargetPause } from "../parts/Orders";
import { Card, Empty, Heading, Loaded, Sentences } from "../parts/Page";
import { type Column, Table, numeric } from "../parts/Table";
import { Named } from "../parts/Target";
import { usePoll } from "../poll";

type Cell = Api["Cell"];

const TIERS = ["ssd", "hdd", null] as const;
const SHADES = 5;
/** Each shade is this many times as hot as the one before. */
const FACTOR = 2;

const tierName = (tier: Api["Tier"] | null): string => tier?.toUpperCase() ?? "No label";

const COLUMNS: Column<Cell>[] = [
  { title: "Partition", text: (it) => it.partition, cell: (it) => it.partition },
  { title: "Role", cell: (it) => (it.leader ? "Leader" : "Follower") },
  numeric("Size", (it) => it.size, bytes),
  numeric("Heat", (it) => it.heat, speed),
  {
    title: "Tier",
    text: (it) => tierName(it.tier),
    cell: (it) => tierName(it.tier) + (it.moves_to ? ` → ${tierName(it.moves_to)}` : ""),
  },
  { title: "Because", cell: (it) => capital(it.reason) },
];

function shade(heat: number | null, hottest: number): string {
  if (heat === null) return "unmeasured";
  return `heat-${heat > 0 ? Math.max(0, SHADES - 1 - Math.floor(Math.log(hottest / heat) / Math.log(FACTOR))) : 0}`;
}

function describe(it: Cell): string {
  const move = it.moves_to ? `, to move to ${tierName(it.moves_to)}` : "";
  return `${it.partition}: ${speed(it.heat)}, ${bytes(it.size)}${move}. ${capital(it.reason)}.`;
}

export function Tiers(): JSX.Element {
  const list = (brokers: Api["BrokerTiers"][]): JSX.Element => {
    if (brokers.length === 0) {
      return (
        <Empty title="No Kafka broker is known">
          Start Tidegate with <code>--kafka HOST:PORT</code>, and label each log directory as SSD or HDD.
        </Empty>
      );
    }
    const hottest = Math.max(...brokers.map((it) => it.hottest[0]?.heat ?? 0));
    return (
      <>
        <span class="key">
          <span>
            under {speed(hottest / FACTOR ** (SHADES - 1))}{" "}
            {Array.from({ length: SHADES }, (_, at) => (
              <i key={at} class={`heat-${at}`} />
            ))}{" "}
            up to {speed(hottest)}
          </span>
          <span>↑ to move to SSD</span>
          <span>↓ to move to HDD</span>
        </span>
        {brokers.map((it) => (
          <Broker key={it.summary.key} broker={it} hottest={hottest} />
        ))}
      </>
    );
  };
  return (
    <>
      <Heading title="Kafka tiers" about="Each square is a replica, shaded by its traffic" />
      <Loaded polled={usePoll<Api["BrokerTiers"][]>("brokers", 4000)}>{list}</Loaded>
    </>
  );
}

function Broker({ broker, hottest }: { broker: Api["BrokerTiers"]; hottest: number }): JSX.Element {
  const { summary, dirs, replicas } = broker;
  const [listed, setListed] = useState(false);
  const tier = (of: Api["Tier"] | null): JSX.Element | false => {
    const own = dirs.filter((it) => it.tier === of);
    const [stored, capacity] = [sum(own.map((it) => it.stored)), sum(own.map((it) => it.capacity))];
    const cells = broker.hottest.filter((it) => it.tier === of);
    return (
      own.length > 0 && (
        <div key={of} class="tier">
          <div>
            <h3>{tierName(of)}</h3>
            <small class="muted">
              {bytes(stored)} of {bytes(capacity)}
            </small>
          </div>
          <div class="cells" role="img" aria-label={`${counted(cells.length, "replica")} on ${tierName(of)}`}>
            {cells.length === 0 && <span class="muted">None</span>}
            {cells.map((it) => (
              <i key={it.partition} class={shade(it.heat, hottest)} title={describe(it)}>
                {it.moves_to && (it.moves_to === "ssd" ? "↑" : "↓")}
              </i>
            ))}
          </div>
        </div>
      )
    );
  };
  return (
    <Card title={<Named target={summary.target} />} aside={<TargetPause of={summary} />}>
      <p>
        <strong>{capital(summary.state)}.</strong> {counted(replicas, "replica")}
        {broker.on_ssd !== null && `, with ${percent(broker.on_ssd)} of ${speed(broker.traffic)} on SSD`}.
        {replicas > broker.hottest.length && ` The hottest ${figure(broker.hottest.length)} are shown.`}
      </p>
      <Sentences all={broker.findings} />
      {summary.change && <ChangeCard change={summary.change} />}
      {TIERS.map(tier)}
      {broker.hottest.length > 0 && (
        <details onToggle={(event) => setListed(event.currentTarget.open)}>
          <summary>Each replica, and why it is there</summary>
          {listed && (
            <Table label="Replicas" columns={COLUMNS} rows={broker.hottest} id={(it) => it.partition} />
          )}
        </details>
      )}
    </Card>
  );
}
