// A change: as a badge, as a card to act on, and as a row of a list.

import type { JSX } from "preact";

import type { Api } from "../api";
import { capital, moment } from "../format";
import { OrderButton } from "./Orders";
import { Sentences } from "./Page";
import { type Column, Table } from "./Table";
import { Named } from "./Target";

type Brief = Api["Brief"];

const TONES: Record<Api["Stage"], string> = {
  proposed: "info",
  approved: "info",
  applying: "info",
  verifying: "info",
  rolling_back: "bad",
  done: "good",
  rolled_back: "bad",
  failed: "bad",
  rejected: "",
};

export const changeLink = (it: Brief): string => `#/changes/${it.key}/${it.id}`;

export function Standing({ of }: { of: Brief }): JSX.Element {
  return <span class={`badge ${of.can_approve ? "warn" : TONES[of.stage]}`}>{capital(of.standing)}</span>;
}

export function ChangeCard({ change, linked = true }: { change: Brief; linked?: boolean }): JSX.Element {
  const { id, key } = change;
  return (
    <section class="card change" aria-label={`Change ${id}`}>
      <div>
        <p class="row">
          <Standing of={change} /> <span class="muted">since {moment(change.since)}</span>
        </p>
        <p>
          <strong>{capital(change.action)}</strong>, {change.purpose}.
        </p>
        <div class="muted">
          <Sentences all={change.note ? [change.note] : []} />
        </div>
      </div>
      {/* The key keeps a press that was meant for one proposal from landing on its successor. */}
      <div class="row" key={id}>
        {linked && <a href={changeLink(change)}>Evidence</a>}
        {change.can_reject && <OrderButton label="Reject" target={key} order={{ kind: "reject", id }} />}
        {change.can_approve && (
          <OrderButton label="Approve" primary target={key} order={{ kind: "approve", id }} />
        )}
      </div>
    </section>
  );
}

export function ChangeTable({ changes, named }: { changes: Brief[]; named?: boolean }): JSX.Element {
  const target: Column<Brief> = {
    title: "Target",
    text: (it) => it.target.name,
    cell: (it) => <Named target={it.target} />,
  };
  const columns: Column<Brief>[] = [
    { title: "Since", text: (it) => it.since, cell: (it) => <span class="whole">{moment(it.since)}</span> },
    ...(named ? [target] : []),
    { title: "Change", cell: (it) => <a href={changeLink(it)}>{capital(it.gist)}</a> },
    { title: "Stage", text: (it) => it.standing, cell: (it) => <Standing of={it} /> },
    {
      title: "Why",
      cell: (it) => (
        <>
          {capital(it.purpose)}.{" "}
          <span class="muted">{it.stage !== "rejected" && !it.can_reject && it.note}</span>
        </>
      ),
    },
  ];
  return <Table label="Changes" columns={columns} rows={changes} id={(it) => it.id} />;
}
