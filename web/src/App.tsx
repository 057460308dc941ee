// The frame: the bar at the top, the page that the address names, and the side panel.

import { LogOut, SunMoon } from "lucide-react";
import { Component, lazy, Suspense, useEffect, useState, type ReactNode } from "react";

import { addressOf, go, href, useAddress, type Address } from "./address";
import { graphql, useData } from "./api/client";
import { useLive } from "./api/live";
import { isUnauthenticated } from "./api/refusal";
import { hasToken, signOut } from "./api/session";
import { AssetPage } from "./pages/AssetPage";
import { Browse } from "./pages/Browse";
import { Changes } from "./pages/Changes";
import { SignIn, SignInAgain } from "./pages/SignIn";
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
      name
      groupsUnknown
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

/** `trouble` is why the sign-in that led here failed. */
export function App({ trouble }: { trouble: string | null }): ReactNode {
  const session = useData(Session, {});
  const address = useAddress();
  useEffect(listenForSlash, []);
  useOneViewer(session.data?.viewer.subject);
  const refusal = isUnauthenticated(session.error) ? session.error.message : null;
  if (refusal !== null && !session.data) {
    return <SignIn trouble={trouble ?? (hasToken() ? `Your token was refused: ${refusal}` : null)} />;
  }
  return (
    <Loaded query={session}>
      {({ revision, viewer }) => (
        <div className="frame">
          <Bar name={viewer.name} groupsUnknown={viewer.groupsUnknown} revision={revision} />
          {refusal !== null && <SignInAgain why={refusal} />}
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

/** Reloads when someone else signs in, which leaves nothing of the last viewer in memory. */
function useOneViewer(subject: string | undefined): void {
  const [first, setFirst] = useState(subject);
  if (first === undefined && subject !== undefined) setFirst(subject);
  useEffect(() => {
    if (first !== undefined && subject !== first) location.reload();
  }, [first, subject]);
}

function Page({ address: { asset, task, namespace = "default", page } }: { address: Address }): ReactNode {
  if (asset) return <AssetPage key={asset} name={asset} />;
  if (task) return <TaskPage key={`${namespace} ${task}`} namespace={namespace} name={task} />;
  const Chosen = PAGES.find((entry) => entry.page === page)?.Page ?? Start;
  return <Chosen />;
}

function Bar({ name, groupsUnknown, revision }: { name: string; groupsUnknown: boolean; revision: string }): ReactNode {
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
      <span className="muted subject">{name}</span>
      {groupsUnknown && (
        <span className="chip warn" title="Your sign-in did not list your groups, so you may see less than you should.">
          Groups unknown
        </span>
      )}
      <button className="quiet" aria-label="Switch between light and dark" title="Light or dark" onClick={switchTheme}>
        <SunMoon size={16} />
      </button>
      {hasToken() && (
        <button className="quiet" aria-label="Sign out" title="Sign out" onClick={() => void signOut()}>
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
