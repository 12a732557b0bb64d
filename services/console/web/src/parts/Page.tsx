// What views are built of, and the states in which one has no data, or old data.

import type { ComponentChildren, JSX } from "preact";
import { useEffect } from "preact/hooks";

import { moment } from "../format";
import type { Polled } from "../poll";

interface Content {
  children?: ComponentChildren;
}

export function Heading({
  title,
  about,
  children,
}: Content & { title: string; about?: ComponentChildren }): JSX.Element {
  useEffect(() => {
    document.title = `${title} · Tidegate`;
  }, [title]);
  return (
    <header class="heading">
      <div>
        <h1>{title}</h1>
        {about && <p class="muted">{about}</p>}
      </div>
      <div class="row">{children}</div>
    </header>
  );
}

export function Loaded<T>({
  polled,
  children,
}: {
  polled: Polled<T>;
  children: (data: T) => JSX.Element;
}): JSX.Element {
  const { answer, error } = polled;
  if (!answer) return error ? <Notice tone="bad">{error}</Notice> : <p class="muted loading">Loading…</p>;
  return (
    <>
      {error && (
        <Notice tone="bad">
          {error} What follows is from {moment(answer.at)}.
        </Notice>
      )}
      <div class={error ? "stack stale" : "stack"}>{children(answer.data)}</div>
    </>
  );
}

export function Notice({ tone, children }: Content & { tone: "bad" | "warn" }): JSX.Element {
  return (
    <p class={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      {children}
    </p>
  );
}

export function Empty({ title, children }: Content & { title: string }): JSX.Element {
  return (
    <div class="card empty">
      <h2>{title}</h2>
      <p class="muted">{children}</p>
    </div>
  );
}

export function Card({
  title,
  aside,
  children,
}: Content & { title: ComponentChildren; aside?: ComponentChildren }): JSX.Element {
  return (
    <section class="card">
      <header>
        <h2>{title}</h2>
        <div class="row">{aside}</div>
      </header>
      {children}
    </section>
  );
}

export interface Stat {
  label: string;
  value: string;
  note?: string;
  tone?: "bad" | "warn" | false;
}

export function Stats({ all }: { all: Stat[] }): JSX.Element {
  return (
    <dl class="stats">
      {all.map(({ label, value, note, tone }) => (
        <div key={label} class="card">
          <dt>{label}</dt>
          <dd class={`value ${tone || ""}`}>{value}</dd>
          <dd class="muted">{note}</dd>
        </div>
      ))}
    </dl>
  );
}

/** Sentences, in which backticks mark a command or a setting. */
export function Sentences({ all }: { all: string[] }): JSX.Element {
  const marked = (text: string): ComponentChildren =>
    text.split(/`([^`]+)`/).map((it, at) => (at % 2 ? <code key={at}>{it}</code> : it));
  return (
    <>
      {all.map((text) => (
        <p key={text}>{marked(text)}</p>
      ))}
    </>
  );
}

export function Choice<T extends string | number>(props: {
  label: string;
  options: [T, string][];
  value: T;
  onChange: (value: T) => void;
}): JSX.Element {
  return (
    <div class="choice" role="group" aria-label={props.label}>
      {props.options.map(([value, label]) => (
        <button key={value} aria-pressed={value === props.value} onClick={() => props.onChange(value)}>
          {label}
        </button>
      ))}
    </div>
  );
}
