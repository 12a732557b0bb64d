import "uplot/dist/uPlot.min.css";
import "./style/theme.css";
import "./style/frame.css";
import "./style/parts.css";
import "./style/figures.css";

import { type JSX, render } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";

import { listen, signals, takeLinkedToken } from "./api";
import { Empty } from "./parts/Page";
import { Replies } from "./parts/Orders";
import { useTheme } from "./theme";
import { Changes, Decision } from "./views/Decision";
import { Energy } from "./views/Energy";
import { Fleet } from "./views/Fleet";
import { Job } from "./views/Job";
import { Nodes } from "./views/Nodes";
import { Savings } from "./views/Savings";
import { SignIn } from "./views/SignIn";
import { Tiers } from "./views/Tiers";

const SECTIONS = {
  "": "Fleet",
  changes: "Decisions",
  savings: "Advice",
  tiers: "Kafka tiers",
  nodes: "Nodes",
  energy: "Energy",
};

function view([section, key, id]: string[]): JSX.Element {
  if (section === "jobs" && key) return <Job key={key} target={key} />;
  if (section === "changes") return key && id ? <Decision target={key} id={id} /> : <Changes />;
  if (section === "savings") return <Savings />;
  if (section === "tiers") return <Tiers />;
  if (section === "nodes") return <Nodes />;
  if (section === "energy") return <Energy />;
  return section ? <Empty title="There is no such page" /> : <Fleet />;
}

function App(): JSX.Element {
  const [hash, setHash] = useState(location.hash);
  const [locked, setLocked] = useState(false);
  const theme = useTheme();
  const main = useRef<HTMLElement>(null);
  useEffect(() => listen(signals, "locked", () => setLocked(true)), []);
  useEffect(
    () =>
      listen(window, "hashchange", () => {
        takeLinkedToken();
        // The next view may need no token, and locks the page again if it does.
        setLocked(false);
        setHash(location.hash);
        main.current?.focus({ preventScroll: true });
        scrollTo(0, 0);
      }),
    [],
  );
  // Encoded, because the parts go into the paths of requests.
  const path = hash.split("/").slice(1).map(encodeURIComponent);
  const current = path[0] === "jobs" ? "" : (path[0] ?? "");
  return (
    <>
      <button class="skip" onClick={() => main.current?.focus()}>
        Skip to the content
      </button>
      <header class="bar">
        <span class="brand">
          <img src="icon.svg" alt="" width={24} height={24} /> Tidegate
        </span>
        <nav aria-label="Views">
          {Object.entries(SECTIONS).map(([section, label]) => (
            <a key={section} href={`#/${section}`} aria-current={section === current && "page"}>
              {label}
            </a>
          ))}
        </nav>
        <button class="quiet" onClick={theme.toggle}>
          Use {theme.other} theme
        </button>
      </header>
      <main ref={main} tabIndex={-1}>
        {locked ? <SignIn onDone={() => setLocked(false)} /> : view(path)}
      </main>
      <Replies />
    </>
  );
}

takeLinkedToken();
render(<App />, document.body);
