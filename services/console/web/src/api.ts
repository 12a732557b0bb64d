// Requests to the console's API. `npm run types` makes the types from its OpenAPI description.

import type { components } from "./schema";

export type Api = components["schemas"];

const TOKEN = "tidegate.token";
const PATIENCE_MS = 30_000;

/** "changed" tells every poll to ask again, and "locked" that the token is missing or wrong. */
export const signals = new EventTarget();

export const hasToken = (): boolean => sessionStorage.getItem(TOKEN) !== null;

export function setToken(token: string): void {
  sessionStorage.setItem(TOKEN, token);
}

/** Takes the token from a link that `tidegate up` printed, and out of the address bar. */
export function takeLinkedToken(): void {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token === null) return;
  history.replaceState(null, "", "#/");
  // Anything else could not go into a header, and every request would fail.
  if (/^[!-~]+$/.test(token)) setToken(token);
}

export async function request<T>(path: string, body?: object): Promise<T> {
  const headers = new Headers(body && { "content-type": "application/json" });
  if (hasToken()) headers.set("authorization", `Bearer ${sessionStorage.getItem(TOKEN) ?? ""}`);
  const response = await fetch(`api/${path}`, {
    method: body ? "POST" : "GET",
    headers,
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(PATIENCE_MS),
  }).catch(() => {
    throw new Error("The console does not answer. Check that Tidegate is running.");
  });
  if (response.status === 401) signals.dispatchEvent(new Event("locked"));
  if (response.ok) return (await response.json()) as T;
  const problem = (await response.json().catch(() => null)) as Api["Problem"] | null;
  throw new Error(problem?.error ?? `The console answered ${response.status}.`);
}

/** Calls `listener` on each such event, until the function that it returns is called. */
export function listen(target: EventTarget, event: string, listener: () => void): () => void {
  target.addEventListener(event, listener);
  return () => target.removeEventListener(event, listener);
}
