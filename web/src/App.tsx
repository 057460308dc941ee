// The frame: the bar at the top, the page that the address names, and the side panel.

import { LogOut, SunMoon } from "lucide-react";
import { Component, lazy, Suspense, useEffect, type ReactNode } from "react";

import { addressOf, go, href, useAddress, type Address } from "./address";
import { graphql, Refusal, useData } from "./api/client";
import { useLive } from "./api/live";
import { hasToken, signOut } from "./api/session";
import { AssetPage } from "./pages/AssetPage";
import { Browse } from "./pages/Browse";
import { Changes } from "./pages/Changes";
import { SignIn } from "./pages/SignIn";
import { Start } from "./pages/Start";
import { TaskPage } from "./pages/TaskPage";
import { Panel } from "./panel/Panel";
import { Finder } from "./ui/Finder";
import { Link } from "./ui/links";
import logo from "./ui/logo.svg";
import { Empty, Loaded, Loading } from "./ui/states";
import { switchTheme } from "./ui/theme";

const Session = graphql(`
  query Session {
    revision
    viewer {
      subject
    }
  }
`);

const PAGES = [
  { page: "browse", title: "Browse", Page: Browse },
  { page: "overview", title: "Overview", Page: lazy(() => import("./answers/Overview")) },
  { page: "changes", title: "Changes", Page: Changes },
  { page: "reports", title: "Reports", Page: lazy(() => import("./answers/Reports")) },
  { page: "check", title: "Check SQL", Page: lazy(() => import("./answers/Check")) },
  { page: "compare", title: "Compare", Page: lazy(() => import("./answers/Compare")) },
] as const;

export function App(): ReactNode {
  const session = useData(Session, {});
  const address = useAddress();
  useEffect(listenForSlash, []);
  if (session.error instanceof Refusal && session.error.code === "UNAUTHENTICATED") {
    return <SignIn refusal={hasToken() ? session.error.message : null} />;
  }
  return (
    <Loaded query={session}>
      {({ revision, viewer }) => (
        <div className="frame">
          <Bar subject={viewer.subject} revision={revision} />
          <Guard at={href(address)}>
            <main>
              <Suspense fallback={<Loading />}>
                <Page address={address} />
              </Suspense>
            </main>
            <Panel />
          </Guard>
        </div>
      )}
    </Loaded>
  );
}

function Page({ address: { asset, task, namespace = "default", page } }: { address: Address }): ReactNode {
  if (asset) return <AssetPage key={asset} name={asset} />;
  if (task) return <TaskPage key={`${namespace} ${task}`} namespace={namespace} name={task} />;
  const Chosen = PAGES.find((entry) => entry.page === page)?.Page ?? Start;
  return <Chosen />;
}

function Bar({ subject, revision }: { subject: string; revision: string }): ReactNode {
  const address = useAddress();
  const connection = useLive(revision);
  return (
    <header className="bar">
      <Link to={{}} className="brand">
        <img src={logo} alt="" width={22} height={22} /> Lineage
      </Link>
      <nav aria-label="Pages of the explorer">
        {PAGES.map(({ page, title }) => (
          <Link key={page} to={{ page }} aria-current={page === address.page ? "page" : undefined}>
            {title}
          </Link>
        ))}
        <a href="graphiql">API</a>
      </nav>
      <Finder main label="Search assets, columns and tasks" onPick={(ref) => go(addressOf(ref))} />
      <span className={`live ${connection}`} role="status">
        {{ connecting: "Connecting", live: "Live", lost: "Reconnecting" }[connection]}
      </span>
      <span className="muted subject">{subject}</span>
      <button className="quiet" aria-label="Switch between light and dark" title="Light or dark" onClick={switchTheme}>
        <SunMoon size={16} />
      </button>
      {hasToken() && (
        <button className="quiet" aria-label="Sign out" title="Sign out" onClick={signOut}>
          <LogOut size={16} />
        </button>
      )}
    </header>
  );
}

function listenForSlash(): () => void {
  const press = (event: KeyboardEvent) => {
    if (event.key !== "/" || (event.target instanceof Element && event.target.matches("input, textarea"))) return;
    event.preventDefault();
    [...document.querySelectorAll<HTMLElement>('[aria-keyshortcuts="/"]')].at(-1)?.focus();
  };
  addEventListener("keydown", press);
  return () => removeEventListener("keydown", press);
}

/** Keeps a fault in one page, such as a file lost to an upgrade, from blanking the window. */
class Guard extends Component<{ at: string; children: ReactNode }, { error: Error | null }> {
  override state = { error: null as Error | null };

  static getDerivedStateFromError(error: Error) {
    return { error };
  }

  override componentDidUpdate(before: { at: string }) {
    if (this.state.error && before.at !== this.props.at) this.setState({ error: null });
  }

  override render() {
    if (!this.state.error) return this.props.children;
    return (
      <main>
        <Empty title="This page could not be shown">
          <p>{this.state.error.message}</p>
          <button onClick={() => location.reload()}>Reload</button>
        </Empty>
      </main>
    );
  }
}
