// The list of changes, and one change in full.

import type { JSX } from "preact";
import { useState } from "preact/hooks";

import type { Api } from "../api";
import { UNKNOWN, capital, moment } from "../format";
import { ChangeCard, ChangeTable } from "../parts/Change";
import { Card, Choice, Empty, Heading, Loaded, Sentences } from "../parts/Page";
import { type Column, Table } from "../parts/Table";
import { targetLink } from "../parts/Target";
import { usePoll } from "../poll";

const EFFECTS: Column<Api["Comparison"]>[] = [
  { title: "Figure", cell: (it) => it.figure },
  { title: "Before", cell: (it) => it.before ?? UNKNOWN },
  { title: "Predicted", cell: (it) => it.predicted ?? UNKNOWN },
  { title: "Observed", cell: (it) => it.observed ?? UNKNOWN },
];

const FILTERS: ["live" | "all", string][] = [
  ["live", "Open or applied"],
  ["all", "All"],
];

export function Changes(): JSX.Element {
  const [filter, setFilter] = useState<"live" | "all">("live");
  const list = (all: Api["Brief"][]): JSX.Element => {
    const changes = all.filter((it) => filter === "all" || it.stage !== "rejected");
    if (all.length === 0)
      return (
        <Empty title="No change has been proposed yet">
          Each one is listed here, with its evidence and its outcome.
        </Empty>
      );
    return (
      <Card
        title="Latest changes"
        aside={<Choice label="Show" options={FILTERS} value={filter} onChange={setFilter} />}
      >
        {changes.length > 0 ? (
          <ChangeTable changes={changes} named />
        ) : (
          <p class="muted">All of the latest were rejected, superseded or withdrawn.</p>
        )}
      </Card>
    );
  };
  return (
    <>
      <Heading title="Decisions" about="What Tidegate has proposed and done, newest first" />
      <Loaded polled={usePoll<Api["Brief"][]>("changes")}>{list}</Loaded>
    </>
  );
}

export function Decision({ target, id }: { target: string; id: string }): JSX.Element {
  return (
    <Loaded polled={usePoll<Api["Decision"]>(`changes/${target}/${id}`)}>
      {(it) => <Details {...it} />}
    </Loaded>
  );
}

function Details({
  brief,
  kind,
  evidence,
  effects,
  steps,
  trace_id,
  trace_url,
}: Api["Decision"]): JSX.Element {
  const about = (
    <>
      For <a href={targetLink(brief.key, kind)}>{brief.target.name}</a> on {brief.target.cluster}
    </>
  );
  return (
    <>
      <Heading title={`Change ${brief.id}`} about={about}>
        {trace_url && (
          <a href={trace_url} target="_blank" rel="noreferrer">
            Open its trace
          </a>
        )}
      </Heading>
      <ChangeCard change={brief} linked={false} />
      <div class="columns">
        <div class="stack">
          <Card title="Evidence">
            <Sentences
              all={
                evidence.length > 0 ? evidence : [`No planner was involved. It was made ${brief.purpose}.`]
              }
            />
          </Card>
          <Card title="Journal">
            <ol class="steps">
              {steps.map((it, at) => (
                <li key={at}>
                  <span class="muted">{moment(it.at)}</span> {capital(it.what)}
                </li>
              ))}
            </ol>
            {trace_id && (
              <small class="muted">
                Its trace is <code>{trace_id}</code>.
                {!trace_url && " Set trace_url in [console] to get a link."}
              </small>
            )}
          </Card>
        </div>
        <Card title="Predicted and observed">
          {effects.length > 0 ? (
            <Table label="Effects" columns={EFFECTS} rows={effects} id={(it) => it.figure} />
          ) : (
            <p class="muted">There are no figures yet.</p>
          )}
          {brief.can_reject && (
            <small class="muted">Nothing is observed until the change has been applied.</small>
          )}
        </Card>
      </div>
    </>
  );
}
