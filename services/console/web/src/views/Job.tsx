import type { JSX } from "preact";
import { useState } from "preact/hooks";

import type { Api } from "../api";
import { capital, counted, figure, moment, percent, rate, span, watts } from "../format";
import { ChangeCard, ChangeTable } from "../parts/Change";
import { Graph, Instances, LoadKey } from "../parts/Graph";
import { TargetPause } from "../parts/Orders";
import { Card, Heading, Loaded, Notice, Sentences, Stats } from "../parts/Page";
import { type Column, Table, numeric } from "../parts/Table";
import { Health } from "../parts/Target";
import { usePoll } from "../poll";
import { JobCharts } from "./JobCharts";

const KEY_COLUMNS: Column<Api["KeyRow"]>[] = [
  { title: "Hot key", cell: (it) => <code>{it.key}</code> },
  numeric("Share of records", (it) => it.share, percent),
  numeric("Instances", (it) => it.instances, figure),
];

export function Job({ target }: { target: string }): JSX.Element {
  return <Loaded polled={usePoll<Api["JobPage"]>(`jobs/${target}`)}>{(it) => <JobPage {...it} />}</Loaded>;
}

function JobPage(job: Api["JobPage"]): JSX.Element {
  const it = job.summary;
  const recipe = job.setting ?? job.command;
  return (
    <>
      <Heading title={it.target.name} about={`On ${it.target.cluster}, in ${it.mode} mode`}>
        <TargetPause of={it} />
      </Heading>
      {job.stale_since && (
        <Notice tone="warn">
          No metrics have come since {moment(job.stale_since)}, and nothing is changed on stale ones. The
          diagnosis and the graph are from then.
        </Notice>
      )}
      <div class="columns">
        <Card title={capital(it.state)} aside={<Health of={it.health} />}>
          <Sentences all={job.findings} />
          {recipe && (
            <details>
              <summary>Apply the advice by hand</summary>
              <pre>{recipe}</pre>
            </details>
          )}
        </Card>
        <Stats
          all={[
            {
              label: "Lag",
              value: span(it.lag),
              note: `objective ${span(it.objective)}`,
              tone: it.health === "late" && "bad",
            },
            { label: "Arriving", value: rate(it.arrival), note: "records" },
            { label: "Slots", value: figure(it.slots), note: "in use" },
            { label: "Power", value: watts(it.power?.watts), note: "modelled" },
          ]}
        />
      </div>
      {it.change && <ChangeCard change={it.change} />}
      {job.operators.length > 0 && <Operators {...job} />}
      <JobCharts {...job} />
      <Card title="Changes in the past day">
        {job.changes.length > 0 ? (
          <ChangeTable changes={job.changes} />
        ) : (
          <p class="muted">None was proposed.</p>
        )}
      </Card>
    </>
  );
}

function Operators({ operators, edges }: Api["JobPage"]): JSX.Element {
  const [choice, setChoice] = useState<number>();
  // Without a choice, it follows only what is wrong, so that it does not flit between equals.
  const troubled = [operators.findIndex((it) => it.skew), operators.findIndex((it) => (it.busy ?? 0) > 0.9)];
  const chosen = choice ?? troubled.find((at) => at >= 0) ?? -1;
  const operator = operators[chosen];
  return (
    <Card title="Graph" aside={<LoadKey />}>
      <Graph operators={operators} edges={edges} chosen={chosen} onChoose={setChoice} />
      {operator ? (
        <Operator {...operator} />
      ) : (
        <small class="muted">Each bar is an instance. Choose an operator for its figures.</small>
      )}
    </Card>
  );
}

function Operator(it: Api["OperatorRow"]): JSX.Element {
  const busiest = it.instances.reduce((most, busy) => Math.max(most, busy), 0);
  return (
    <div class="columns detail">
      <div class="stack">
        <h3>{it.name}</h3>
        <p class="muted">
          {counted(it.parallelism, "instance")}, with a demand of {rate(it.demand)}. Backpressured{" "}
          {percent(it.backpressured && Math.max(0, Math.min(1, it.backpressured)))} of the time.{" "}
          {it.instances.length > 0
            ? `The busiest is instance ${it.instances.indexOf(busiest)}, at ${busiest}%.`
            : "The load of each is not known."}
        </p>
        {it.instances.length > 0 && <Instances busy={it.instances} most={128} />}
      </div>
      {it.skew && (
        <div class="stack">
          <Sentences all={[it.skew]} />
          {it.hot_keys.length > 0 && (
            <Table label="Hot keys" columns={KEY_COLUMNS} rows={it.hot_keys} id={(key) => key.key} />
          )}
        </div>
      )}
    </div>
  );
}
