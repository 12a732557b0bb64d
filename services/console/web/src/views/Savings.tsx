import type { JSX } from "preact";

import type { Api } from "../api";
import { counted, energy, figure, moment, percent, span, sum } from "../format";
import { Card, Empty, Heading, Loaded, Notice, Sentences, Stats } from "../parts/Page";
import { type Column, Table, numeric } from "../parts/Table";
import { Named, targetLink } from "../parts/Target";
import { usePoll } from "../poll";

type Gain = Api["Gain"];

const HOUR = 3600;

const COLUMNS: Column<Gain>[] = [
  {
    title: "Job",
    text: (it) => it.target.name,
    cell: (it) => <Named target={it.target} href={targetLink(it.key, "job")} />,
  },
  {
    title: "Lateness avoided",
    number: (it) => it.saving.late_avoided,
    cell: ({ saving }) => (
      <>
        {span(saving.late_avoided)} <span class="muted">of {span(saving.late)}</span>
      </>
    ),
  },
  numeric("Slot-hours saved", (it) => it.saving.freed / HOUR, figure),
  numeric(
    "Share of its slots",
    ({ saving }) => (saving.held > 0 ? saving.freed / saving.held : null),
    percent,
  ),
  numeric("Watched for", (it) => it.saving.watched, span),
  {
    title: "For auto mode it lacks",
    text: (it) => String(it.lacks.length),
    cell: (it) =>
      it.lacks.length > 0 ? <Sentences all={it.lacks} /> : <span class="badge good">Nothing</span>,
  },
];

export function Savings(): JSX.Element {
  return (
    <>
      <Heading
        title="Advice"
        about="What following it would have saved so far. Every gain here is modelled, not measured."
      />
      <Loaded polled={usePoll<Api["Savings"]>("savings", 5000)}>{(it) => <Gains {...it} />}</Loaded>
    </>
  );
}

function Gains({ jobs, complete }: Api["Savings"]): JSX.Element {
  const missing = !complete && (
    <Notice tone="warn">A console replica did not answer, so jobs may be missing.</Notice>
  );
  if (jobs.length === 0) {
    return (
      missing || (
        <Empty title="No job in advise mode has been measured yet">
          This page counts only while Tidegate advises, and does not act.
        </Empty>
      )
    );
  }
  const total = (value: (it: Gain) => number | null): number | null => {
    const known = jobs.flatMap((it) => value(it) ?? []);
    return known.length > 0 ? sum(known) : null;
  };
  const cost = total((it) => it.cost);
  const since = jobs.reduce((first, it) => Math.min(first, Date.parse(it.saving.since)), Infinity);
  return (
    <>
      {missing}
      <Stats
        all={[
          {
            label: "Lateness avoided",
            value: span(total((it) => it.saving.late_avoided)),
            note: `modelled, of ${span(total((it) => it.saving.late))} over objectives`,
          },
          {
            label: "Slot-hours saved",
            value: figure(total((it) => it.saving.freed / HOUR)),
            note: `modelled, of ${figure(total((it) => it.saving.held / HOUR))} held`,
          },
          {
            label: "Energy saved",
            value: energy(total((it) => it.kwh)),
            note: `modelled${cost === null ? "" : `, worth ${cost.toFixed(2)}`}`,
          },
          {
            label: "Ready for auto mode",
            value: figure(jobs.filter((it) => it.lacks.length === 0).length),
            note: `of ${counted(jobs.length, "job")}`,
          },
        ]}
      />
      <Card title="Jobs, by gain" aside={<span class="muted">since {moment(since)}</span>}>
        <Table label="Gains" columns={COLUMNS} rows={jobs} id={(it) => it.key} />
        <small class="muted">
          The model gives each job the advised size for as long as that advice stood. Advice to grow costs
          slots, and shows below zero. Energy is saved only if the freed machines are released.
        </small>
      </Card>
    </>
  );
}
