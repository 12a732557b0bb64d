import type { JSX } from "preact";

import { hasToken, setToken } from "../api";
import { Notice } from "../parts/Page";

export function SignIn({ onDone }: { onDone: () => void }): JSX.Element {
  const submit = (event: Event): void => {
    event.preventDefault();
    setToken((new FormData(event.currentTarget as HTMLFormElement).get("token") as string).trim());
    onDone();
  };
  return (
    <form class="card stack sign-in" onSubmit={submit}>
      <h1>This console needs its token</h1>
      {hasToken() && <Notice tone="bad">That token was not accepted.</Notice>}
      <p class="muted">
        Open the link that <code>tidegate up</code> printed, or enter the token. It is in the file that the
        console names when it starts, or in the settings. Under Compose it is{" "}
        <code>TIDEGATE_CONSOLE_TOKEN</code> in <code>deploy/.env</code>. This tab keeps it until it is closed.
      </p>
      <input
        name="token"
        type="password"
        aria-label="Token"
        placeholder="Token"
        pattern="\s*[!-~]+\s*"
        required
        autofocus
      />
      <button class="primary">Sign in</button>
    </form>
  );
}
