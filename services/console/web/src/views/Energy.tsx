import type { JSX } from "preact";
import { useState } from "preact/hooks";

import type { Api } from "../api";
import { alike, capital, energy, energyUnit, figure, seconds, span, sum } from "../format";
import { Chart } from "../parts/Chart";
import { Card, Choice, Empty, Heading, Loaded, Stats } from "../parts/Page";
import { type Column, Table, numeric } from "../parts/Table";
import { Named } from "../parts/Target";
import { usePoll } from "../poll";

type Row = Api["EnergyRow"];

const PERIODS: [number, string][] = [
  [1, "1 hour"],
  [24, "24 hours"],
  [7 * 24, "7 days"],
  [30 * 24, "30 days"],
];
const BREAKDOWNS: [Api["Breakdown"], string][] = [
  ["job", "Job"],
  ["operator", "Operator"],
  ["node", "Node"],
];

const nameOf = (it: Row): string =>
  [it.job, it.operator, it.node].filter((part) => part !== null).join(" / ");

function columns(total: Api["Amounts"]): Column<Row>[] {
  const [unit, perKwh] = energyUnit(total.kwh);
  return [
    {
      title: "Name",
      text: nameOf,
      cell: (it) => <Named target={{ name: nameOf(it), cluster: it.cluster }} />,
    },
    numeric(unit, (it) => it.kwh * perKwh, alike(total.kwh * perKwh)),
    numeric("Of it idle", (it) => it.base_kwh * perKwh, alike(total.kwh * perKwh)),
    numeric("Cost", (it) => it.cost, alike(total.cost ?? 0)),
    numeric("g CO₂e", (it) => it.grams_co2e, alike(total.grams_co2e ?? 0)),
    numeric("J per million records", (it) => it.joules_per_million_records, figure),
    { title: "Basis", cell: (it) => capital(it.basis) },
  ];
}

export function Energy(): JSX.Element {
  const [hours, setHours] = useState(1);
  const [by, setBy] = useState<Api["Breakdown"]>("job");
  const polled = usePoll<Api["EnergyReport"]>(`energy?hours=${hours}&by=${by}`, hours > 1 ? 60_000 : 10_000);
  return (
    <>
      <Heading title="Energy" about="What the nodes and the tiered disks used">
        <Choice label="Rows" options={BREAKDOWNS} value={by} onChange={setBy} />
        <Choice label="Period" options={PERIODS} value={hours} onChange={setHours} />
      </Heading>
      <Loaded polled={polled}>
        {(it) =>
          it.rows.length > 0 ? (
            <Report {...it} by={by} />
          ) : (
            <Empty title="The ledger has nothing for this period">
              It begins with the first reading of a cluster's nodes.
            </Empty>
          )
        }
      </Loaded>
    </>
  );
}

function Report({
  from,
  to,
  total,
  clusters,
  rows,
  timeline = [],
  by,
}: Api["EnergyReport"] & { by: string }): JSX.Element {
  const range: [number, number] = [seconds(from), seconds(to)];
  const times = timeline.map((it) => (seconds(it.from) + seconds(it.to)) / 2);
  const chart = (
    title: string,
    colour: string,
    value: (it: Api["Amounts"]) => number | null,
  ): JSX.Element | false =>
    value(total) !== null && (
      <Chart
        title={title}
        times={times}
        range={range}
        format={figure}
        lines={[
          { label: title, colour, style: "bars", values: timeline.map((it) => it.used && value(it.used)) },
        ]}
      />
    );
  return (
    <>
      <Stats
        all={[
          {
            label: "Energy",
            value: energy(total.kwh),
            note: `${total.basis}, over ${span(Math.max(...clusters.map((it) => it.covered)))} of readings`,
          },
          {
            label: "Cost",
            value: figure(total.cost),
            note: total.cost === null ? "set price_per_kwh in [energy]" : "in the currency of your price",
          },
          {
            label: "Carbon",
            value: total.grams_co2e === null ? figure(null) : `${figure(total.grams_co2e)} g`,
            note: total.grams_co2e === null ? "set grams_co2e_per_kwh in [energy]" : "CO₂e",
          },
          {
            label: "Saved by releasing nodes",
            value: energy(sum(clusters.map((it) => it.saved_against_peak.kwh))),
            note: "modelled, against the peak size",
          },
        ]}
      />
      <Card
        title="Over time"
        aside={
          <span class="muted">
            each bar is {span((range[1] - range[0]) / timeline.length)}, {total.basis}
          </span>
        }
      >
        {chart("Watt-hours", "accent", (it) => it.kwh * 1000)}
        <div class="columns">
          {chart("Cost", "second", (it) => it.cost)}
          {chart("Grams of CO₂e", "good", (it) => it.grams_co2e)}
        </div>
      </Card>
      <Card title={`By ${by}`}>
        <Table
          label="Energy"
          columns={columns(total)}
          rows={rows.toSorted((a, b) => b.kwh - a.kwh)}
          id={(it) => JSON.stringify([it.cluster, it.job, it.operator, it.node])}
        />
      </Card>
    </>
  );
}
